package oci

import (
	"errors"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
)

// code is the protocol's name for a kind of refusal.
type code string

const (
	blobUnknown         code = "BLOB_UNKNOWN"
	blobUploadInvalid   code = "BLOB_UPLOAD_INVALID"
	blobUploadUnknown   code = "BLOB_UPLOAD_UNKNOWN"
	denied              code = "DENIED"
	digestInvalid       code = "DIGEST_INVALID"
	manifestBlobUnknown code = "MANIFEST_BLOB_UNKNOWN"
	manifestInvalid     code = "MANIFEST_INVALID"
	manifestUnknown     code = "MANIFEST_UNKNOWN"
	nameInvalid         code = "NAME_INVALID"
	nameUnknown         code = "NAME_UNKNOWN"
	sizeInvalid         code = "SIZE_INVALID"
	tooManyRequests     code = "TOOMANYREQUESTS"
	unauthorized        code = "UNAUTHORIZED"
	unsupported         code = "UNSUPPORTED"

	// The specification has no code for these, so they are Docker's.
	paginationInvalid code = "PAGINATION_NUMBER_INVALID"
	unavailable       code = "UNAVAILABLE"
	unknown           code = "UNKNOWN"
)

var codesByKind = map[fault.Kind]code{
	fault.Invalid:         unsupported,
	fault.Unauthenticated: unauthorized,
	fault.Forbidden:       denied,
	fault.Unsupported:     unsupported,
	fault.Conflict:        denied,
	fault.TooLarge:        sizeInvalid,
	fault.OutOfRange:      blobUploadInvalid,
	fault.Throttled:       tooManyRequests,
	fault.Unavailable:     unavailable,
	fault.NoSpace:         denied,
}

// codedError is an error whose code does not follow from its kind and address.
type codedError struct {
	error
	code code
}

func (e codedError) Unwrap() error { return e.error }

func (c code) of(err error) error { return codedError{err, c} }

// when gives err this code if it matches target.
func (c code) when(target, err error) error {
	if errors.Is(err, target) {
		return c.of(err)
	}
	return err
}

func (req *request) codeOf(err error, kind fault.Kind) code {
	coded, hasCode := errors.AsType[codedError](err)
	switch {
	case hasCode:
		return coded.code
	case req.resource != nil && kind == fault.NotFound:
		return req.resource.unknown
	case req.resource != nil && kind == fault.Invalid:
		return req.resource.invalid
	case codesByKind[kind] != "":
		return codesByKind[kind]
	}
	return unknown
}

// refuse answers with err in the protocol's shape.
func (req *request) refuse(err error) {
	type entry struct {
		Code    code   `json:"code"`
		Message string `json:"message"`
	}
	refusal := httpx.Refuse(req.w, err)
	if refusal.Kind == fault.Unauthenticated {
		req.challenge()
	}
	req.w.Header().Del(digestHeader)
	httpx.JSON(req.w, int(refusal.Kind), map[string][]entry{"errors": {{req.codeOf(err, refusal.Kind), refusal.Message}}})
}
