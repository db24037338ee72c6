package oci

import (
	"net/http"
	"slices"
	"strings"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/httpx"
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
