package npm

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/registry"
)

const provenanceSuffix = ".sigstore"

// statement is the in-toto statement inside a Sigstore bundle. Clients verify
// its signature; the registry only checks that it is about this tarball.
type statement struct {
	PredicateType string    `json:"predicateType"`
	Subject       []subject `json:"subject"`
}

type subject struct {
	Digest map[string]string `json:"digest"`
}

func parseStatement(bundle []byte) (statement, error) {
	var outer struct {
		Envelope struct {
			Payload []byte `json:"payload"`
		} `json:"dsseEnvelope"`
	}
	var inner statement
	if json.Unmarshal(bundle, &outer) != nil || json.Unmarshal(outer.Envelope.Payload, &inner) != nil {
		return inner, fault.Invalid.Errorf("the provenance attachment is not a Sigstore bundle that holds an in-toto statement")
	}
	return inner, nil
}

// stageProvenance stores the document's bundle and announces it in dist.
func (req *request) stageProvenance(writer *registry.Writer, doc *document, dist *object) (*registry.Staged, error) {
	claim, err := parseStatement([]byte(doc.provenance))
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(claim.Subject, func(s subject) bool { return s.Digest["sha512"] == doc.tarball.Digests.SHA512 }) {
		return nil, fault.Invalid.Errorf("the provenance statement is about another tarball")
	}
	dist.set("attestations", object{{"provenance", object{{"predicateType", quote(claim.PredicateType)}}.encode()}}.encode())
	return writer.Stage(req.r.Context(), strings.NewReader(doc.provenance), req.reg.Limits.Manifest)
}

// attestations answers for NAME@VERSION.
func (req *request) attestations() error {
	spec := req.args[0]
	at := strings.LastIndexByte(spec, '@')
	if at <= 0 {
		return fault.NotFound.Errorf("attestations are found by NAME@VERSION")
	}
	name, version := spec[:at], spec[at+1:]
	return req.show(name, registry.View{Variant: "attestations " + version, Selection: registry.Selection{Version: version}},
		func(ctx context.Context, pkg *registry.Package, _ *registry.Contents, _ string) (object, error) {
			file, err := pkg.File(ctx, provenanceName(name, version))
			if err != nil {
				return nil, err
			}
			bundle, err := pkg.Read(ctx, file)
			if err != nil {
				return nil, err
			}
			if cached, _ := parseObject(bundle); cached.get("attestations") != nil {
				return cached, nil // An upstream's answer, kept whole.
			}
			claim, err := parseStatement(bundle)
			entry := object{{"predicateType", quote(claim.PredicateType)}, {"bundle", bundle}}
			return object{{"attestations", slices.Concat(jsontext.Value("["), entry.encode(), jsontext.Value("]"))}}, err
		})
}
