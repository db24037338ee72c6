package npm_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/larder-registry/larder/internal/app/apptest"
)

// speller writes JSON in any of the ways that an encoder may.
type speller struct{ *rapid.T }

func (s speller) space() string {
	return rapid.SampledFrom([]string{"", "", " ", "\r\n\t"}).Draw(s.T, "space")
}

func (s speller) text(text string) string {
	every := rapid.SampledFrom([]int{0, 1, 3, 61}).Draw(s.T, "escape every")
	var out strings.Builder
	for i, c := range []rune(text) {
		switch escape := every > 0 && i%every == 0; {
		case c == '"', c == '\\', c == '/' && escape:
			out.WriteString(`\` + string(c))
		case c < ' ', escape:
			fmt.Fprintf(&out, `\u%04X`, c)
		default:
			out.WriteRune(c)
		}
	}
	return `"` + out.String() + `"`
}

// object takes name, value, name, value.
func (s speller) object(pairs ...string) string {
	var members []string
	for i := 0; i < len(pairs); i += 2 {
		members = append(members, s.space()+s.text(pairs[i])+s.space()+":"+s.space()+pairs[i+1]+s.space())
	}
	return "{" + strings.Join(rapid.Permutation(members).Draw(s.T, "order"), ",") + "}"
}

// dribble hands out a body in reads of the given sizes, in turn.
type dribble struct {
	body  io.Reader
	sizes []int
	reads int
}

func (d *dribble) Read(p []byte) (int, error) {
	d.reads++
	return d.body.Read(p[:min(len(p), d.sizes[d.reads%len(d.sizes)])])
}

func TestAnySpellingOfAPublishGivesTheSameTarball(t *testing.T) {
	t.Parallel()
	node := apptest.Start(t, "")
	published := 0
	rapid.Check(t, func(t *rapid.T) {
		s, name := speller{t}, fmt.Sprint("p", published)
		tarball := bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 1, 40).Draw(t, "bytes"), rapid.SampledFrom([]int{1, 30, 700}).Draw(t, "repeats"))
		readme := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{`"data":"`, `"`, `\`, "}", "é", "\n", "_attachments"})).Draw(t, "readme"), "")
		attachment := s.object("data", s.text(base64.StdEncoding.EncodeToString(tarball)), "length", fmt.Sprint(len(tarball)), "stub", "true")
		manifest := s.object("name", s.text(name), "version", s.text("1.0.0"), "data", s.text(readme))
		document := s.object("name", s.text(name), "readme", s.text(readme), "data", `"AAAA"`, "access", "null",
			"dist-tags", s.object("latest", s.text("1.0.0")), "versions", s.object("1.0.0", manifest), "_attachments", s.object("p.tgz", attachment))

		// A socket would join the reads, so the handler is called directly.
		sizes := rapid.SliceOfN(rapid.SampledFrom([]int{1, 2, 5, 1000, 1 << 20}), 1, 4).Draw(t, "read sizes")
		put := func(body string) *httptest.ResponseRecorder {
			request, answer := httptest.NewRequest(http.MethodPut, repo+"/"+name, &dribble{body: strings.NewReader(body), sizes: sizes}), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+node.Token)
			node.App.Handler().ServeHTTP(answer, request)
			return answer
		}
		objects := len(node.Objects())
		cut := put(document[:rapid.IntRange(0, len(document)-1).Draw(t, "cut")])
		require.Equal(t, http.StatusBadRequest, cut.Code, cut.Body)
		require.Len(t, node.Objects(), objects)

		published++
		whole := put(document)
		require.Equal(t, http.StatusCreated, whole.Code, whole.Body)
		require.Equal(t, tarball, node.Get(repo+"/"+name+"/-/"+name+"-1.0.0.tgz").Body)
		listed := read(node, name)
		require.Equal(t, readme, listed.Readme)
		require.Equal(t, readme, listed.Versions["1.0.0"]["data"])
	})
}
