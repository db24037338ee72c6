package npm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/upstream"
)

// maxAuditDepth bounds a tree that is parsed anew at each level.
const maxAuditDepth = 64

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
		question.set("name", quote("project"))
		question, err = filter.tree(ctx, question, 0)
	}
	if err != nil {
		return err
	}
	for _, from := range upstreams {
		answer, err := from.Fetch(ctx, upstream.Request{Method: http.MethodPost, Path: req.path, Accept: jsonType, JSON: question.encode()})
		if errors.Is(err, fault.NotFound) || errors.Is(err, fault.Unsupported) {
			continue
		}
		if err != nil {
			return err
		}
		report, err := parseObject(answer.Body)
		if err != nil {
			return from.Garbled(err)
		}
		httpx.JSON(req.w, http.StatusOK, report.encode())
		return nil
	}
	return noSource
}

func (req *request) readAudit() (_ object, err error) {
	limit := req.reg.Limits.Manifest
	body := limit.Reader(req.r.Body)
	if strings.EqualFold(req.r.Header.Get("Content-Encoding"), "gzip") {
		if body, err = gzip.NewReader(body); err != nil {
			return nil, fault.Invalid.Errorf("the body is labelled gzip, and is not")
		}
	}
	text, err := io.ReadAll(limit.Reader(body))
	if err != nil {
		return nil, err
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
	node.remove("resolved", "from", "integrity") // The first two would name it again.
	for _, field := range []string{"requires", "dependencies"} {
		entries := node.child(field)
		for i, entry := range entries {
			var err error
			if entries[i].name, err = f.alias(ctx, entry.name); err != nil {
				return nil, err
			}
			if child, notObject := parseObject(entry.value); notObject == nil {
				if child, err = f.tree(ctx, child, depth+1); err != nil {
					return nil, err
				}
				entries[i].value = child.encode()
			}
		}
		if entries != nil {
			node.set(field, entries.encode())
		}
	}
	return node, nil
}

// hosts reports whether a name, as a client or an upstream wrote it, is a hosted package's.
func (req *request) hosts(ctx context.Context, name string) (bool, error) {
	if checkName(name) != nil {
		return false, nil //nolint:nilerr // No package has such a name.
	}
	return req.repo.Hosts(ctx, name)
}
