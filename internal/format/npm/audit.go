package npm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/upstream"
)

const (
	// maxAuditDepth bounds a tree that is parsed anew at each level.
	maxAuditDepth = 64
	// maxAuditNames bounds the lookups of one request.
	maxAuditNames = 20_000
)

// audit passes the request to the first upstream that takes it. Hosted names
// stay here: they are private, and public advisories are about other packages.
func (req *request) audit() error {
	ctx := req.r.Context()
	upstreams, err := req.repo.Upstreams()
	if err != nil {
		return err
	}
	// An empty answer would read as "no vulnerabilities".
	noSource := fault.NotFound.Errorf("%s has no source of security advisories, so nothing was audited", req.repo.Address())
	if len(upstreams) == 0 {
		return noSource
	}
	question, err := req.readAudit()
	if err != nil {
		return err
	}
	filter := auditFilter{req: req, aliases: map[string]string{}}
	if slices.Contains(req.path, "bulk") {
		question, err = filter.bulk(ctx, question)
	} else {
		question, err = filter.tree(ctx, question, 0)
		question.set("name", quote("project"))
	}
	if err != nil {
		return err
	}
	for _, from := range upstreams {
		answer, err := from.Fetch(ctx, upstream.Request{Method: http.MethodPost, Path: req.path, Accept: jsonType, JSON: question.encode(), Aside: true})
		if errors.Is(err, fault.NotFound) || errors.Is(err, fault.Unsupported) {
			continue
		}
		if err != nil {
			return err
		}
		report := jsontext.Value(answer.Body)
		if report.Kind() != '{' || !report.IsValid() {
			return from.Garbled(errNotObject)
		}
		httpx.JSON(req.w, http.StatusOK, report)
		return nil
	}
	return noSource
}

func (req *request) readAudit() (object, error) {
	limit := req.reg.Limits.Manifest
	text, err := io.ReadAll(limit.Reader(req.r.Body))
	if err != nil {
		return nil, err
	}
	if strings.EqualFold(req.r.Header.Get("Content-Encoding"), "gzip") {
		unpacked, err := gzip.NewReader(bytes.NewReader(text))
		if err == nil {
			text, err = io.ReadAll(limit.Reader(unpacked))
		}
		if errors.Is(err, fault.TooLarge) {
			return nil, err
		} else if err != nil {
			return nil, fault.Invalid.Errorf("the body is labelled gzip, and is not")
		}
	}
	question, err := parseObject(text)
	if err != nil {
		return nil, fault.Invalid.Errorf("the body is not an audit request: %.200v", err)
	}
	return question, nil
}

type auditFilter struct {
	req *request
	// aliases holds what each name seen so far is called upstream.
	aliases map[string]string
}

func (f auditFilter) alias(ctx context.Context, name string) (string, error) {
	if alias, seen := f.aliases[name]; seen {
		return alias, nil
	}
	if len(f.aliases) == maxAuditNames {
		return "", fault.TooLarge.Errorf("an audit takes at most %d names", maxAuditNames)
	}
	hosted, err := f.req.hosts(ctx, name)
	if f.aliases[name] = name; hosted {
		f.aliases[name] = fmt.Sprintf("_hosted-%d", len(f.aliases)) // No package may begin so.
	}
	return f.aliases[name], err
}

// bulk filters names, each with its versions.
func (f auditFilter) bulk(ctx context.Context, question object) (public object, _ error) {
	for _, entry := range question {
		alias, err := f.alias(ctx, entry.name)
		if err != nil {
			return nil, err
		}
		if alias == entry.name {
			public = append(public, entry)
		}
	}
	return public, nil
}

// tree filters the older form, a lock file. A hosted package keeps its place
// under another name, so that what it depends on is still audited.
func (f auditFilter) tree(ctx context.Context, node object, depth int) (object, error) {
	if depth > maxAuditDepth {
		return nil, fault.Invalid.Errorf("the audit request nests more than %d levels deep", maxAuditDepth)
	}
	node = slices.DeleteFunc(node, func(m member) bool { return !slices.Contains(auditFields, m.name) })
	if version := node.text("version"); version != "" {
		spec, err := f.spec(ctx, version)
		if err != nil {
			return nil, err
		}
		node.set("version", spec)
	}
	for _, field := range []string{"requires", "dependencies"} {
		entries := node.child(field)
		for i, entry := range entries {
			var err error
			if entries[i].name, err = f.alias(ctx, entry.name); err != nil {
				return nil, err
			}
			if child, notObject := parseObject(entry.value); notObject == nil {
				child, err = f.tree(ctx, child, depth+1)
				entries[i].value = child.encode()
			} else {
				entries[i].value, err = f.spec(ctx, textOf(entry.value))
			}
			if err != nil {
				return nil, err
			}
		}
		if entries != nil {
			node.set(field, entries.encode())
		}
	}
	return node, nil
}

// auditFields are all that an audit reads of a lock file. Others could name a hosted package.
var auditFields = []string{"version", "dev", "requires", "dependencies"}

// spec filters what stands for a version. An alias names another package, and an
// address, about which no advisory is, may hold a private path or a token.
func (f auditFilter) spec(ctx context.Context, spec string) (jsontext.Value, error) {
	target, isAlias := strings.CutPrefix(spec, "npm:")
	if at := strings.LastIndexByte(target, '@'); isAlias && at > 0 {
		alias, err := f.alias(ctx, target[:at])
		return quote("npm:" + alias + target[at:]), err
	}
	if strings.ContainsAny(spec, ":/") {
		spec = "0.0.0-unlisted"
	}
	return quote(spec), nil
}

// hosts reports whether a name, as a client or an upstream wrote it, is a hosted package's.
func (req *request) hosts(ctx context.Context, name string) (bool, error) {
	if checkName(name) != nil {
		return false, nil //nolint:nilerr // No package has such a name.
	}
	return req.repo.Hosts(ctx, name)
}
