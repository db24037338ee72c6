package oci

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
)

func FuzzAnImagesAddressesLeadBackToIt(f *testing.F) {
	f.Add("a__b/blobs/uploads", "v1.0_x")
	f.Add("manifests/tags/list", "uploads")
	f.Add("a/blobs", "list")
	f.Fuzz(func(t *testing.T, name, tag string) {
		parsed, err := parseImage(httpx.Segments("main/images/" + name))
		if err != nil || checkTag(tag) != nil {
			return
		}
		require.False(t, isDigest(tag))
		require.Equal(t, pushMark+parsed.String(), pushMarks([]string{"repository:" + parsed.String() + ":pull,push"}))
		d := digest.FromString(tag)
		for _, below := range []string{"manifests/" + tag, manifestPath(d), blobPath(d), "blobs/uploads/", "blobs/uploads/id", "tags/list", "referrers/" + d.String()} {
			path := httpx.Segments(parsed.String() + "/" + below)
			first := slices.IndexFunc(resources, func(res resource) bool { _, ok := res.match(path); return ok })
			found, _ := resources[first].match(path)
			require.Equal(t, parsed.String(), strings.Join(found, "/"), below)
		}
	})
}

func FuzzOnlyTheNextBytesAreTakenForAChunk(f *testing.F) {
	f.Add("10-19", uint32(10), uint32(10))
	f.Add("bytes 0-4/*", uint32(0), uint32(5))
	f.Add("999999999999999999-0", uint32(1), uint32(0))
	f.Fuzz(func(t *testing.T, header string, stored, length uint32) {
		req := &request{
			w: httptest.NewRecorder(), r: &http.Request{ContentLength: int64(length), Header: http.Header{"Content-Range": {header}}},
			reg: &registry.Registry{Limits: registry.Limits{Blob: httpx.Limit{Bytes: 1 << 40}}},
		}
		if req.checkChunk(&registry.Upload{Size: int64(stored)}) == nil && header != "" {
			require.Regexp(t, fmt.Sprintf(`^\D*0*%d-0*%d(/|$)`, stored, int64(stored)+int64(length)-1), header)
		}
	})
}

func FuzzAnAcceptedManifestNamesOnlyDigests(f *testing.F) {
	entry := `{"mediaType":"a","size":1,"digest":"` + digest.FromString("").String() + `"}`
	f.Add([]byte(`{"schemaVersion":2,"config":`+entry+`,"layers":[`+entry+`],"subject":`+entry+`,"annotations":{"a":"b"}}`), dockerManifestType+"; charset=utf-8")
	f.Add([]byte(`{"schemaVersion":2,"manifests":[`+entry+`]}`), "")
	f.Fuzz(func(t *testing.T, body []byte, contentType string) {
		_, _ = parseTopic("a", registry.Topic{}, body)
		m, err := parseManifest(body, contentType)
		if err != nil {
			return
		}
		require.True(t, isManifestType(m.MediaType))
		for _, need := range m.needs() {
			require.Regexp(t, `^(blobs|manifests)/(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$`, need.Path)
		}
		file, err := m.file(digest.FromBytes(body), &registry.Staged{}, nil)
		require.NoError(t, err)
		require.Equal(t, m.Subject != nil, jsontext.Value(file.Version.Metadata).IsValid())
	})
}

func FuzzAPageOfTagsFollowsTheLast(f *testing.F) {
	f.Add("v1 v10 V2 latest", "v1", uint8(2))
	f.Add("", "\n", uint8(0))
	f.Fuzz(func(t *testing.T, words, last string, n uint8) {
		var text []byte
		var want []string
		for _, tag := range slices.Sorted(strings.FieldsSeq(words)) {
			if text = append(text, tag+"\n"...); tag > last && len(want) < int(n) {
				want = append(want, tag)
			}
		}
		require.Equal(t, want, linesAfter(text, last, int(n)))
	})
}
