package oci

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
)

// A push asks with HEAD what it may leave out. Only the repository that takes
// the push can answer that: a remote member would find what the target lacks,
// and tell its upstream a private name. What marks such a HEAD is the scope for
// which its ticket was asked, so a ticket ends in the images to be pushed. That
// grants nothing, and needs no signature.

const (
	pushMark     = "~push~"
	maxPushMarks = 8
)

// pushMarks takes scopes such as "repository:main/all/app:pull,push", several to a value.
func pushMarks(scopes []string) (marks string) {
	for scope := range strings.FieldsSeq(strings.Join(scopes, " ")) {
		name, actions, _ := strings.Cut(strings.TrimPrefix(scope, "repository:"), ":")
		pushed, err := parseImage(httpx.Segments(name))
		if err == nil && slices.Contains(strings.Split(actions, ","), "push") && strings.Count(marks, pushMark) < maxPushMarks {
			marks += pushMark + pushed.String()
		}
	}
	return marks
}

// takePushes leaves a bare ticket in the request.
func (req *request) takePushes() {
	if ticket, marks, marked := strings.Cut(req.r.Header.Get("Authorization"), pushMark); marked {
		req.r.Header.Set("Authorization", ticket)
		req.pushes = strings.Split(marks, pushMark)
	}
}

// aimHead points a push's HEAD at the target. A GET is never redirected so,
// since the target shows what is blocked.
func (req *request) aimHead() error {
	switch {
	case req.r.Method != http.MethodHead || !req.repo.Forwards():
	case req.r.Header.Get("Authorization") == "":
		return auth.ErrSignIn // A client shows its scope only when it is challenged.
	case slices.Contains(req.pushes, req.image.String()):
		if target, err := req.repo.Target(); err == nil {
			req.repo = target
		}
	}
	return nil
}

// mountSkipped is for Helm, which asks for the push scope only after its HEADs.
// It gives the target the blobs that another member answered for.
func (req *request) mountSkipped(writer *registry.Writer, m *manifest) error {
	if !req.repo.Forwards() {
		return nil
	}
	ctx, name := req.r.Context(), req.image.name
	target, targetErr := writer.Package(ctx, name)
	merged, err := req.pkg()
	if err := errors.Join(targetErr, err); err != nil {
		return err
	}
	for _, blob := range m.blobs() {
		path := blobPath(blob.Digest)
		if _, err := target.File(ctx, path); !errors.Is(err, fault.NotFound) || blob.isForeignLayer() {
			continue
		}
		if err := writer.Mount(ctx, name, path, merged); errors.Is(err, fault.NotFound) {
			break // The manifest is refused for it.
		} else if err != nil {
			return err
		}
	}
	return nil
}
