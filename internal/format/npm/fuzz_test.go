package npm

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
)

// scan reads an object as a publish does, with the member "data" taken out of the stream.
func scan(body io.Reader) (data string, others map[string]jsontext.Value, _ error) {
	limit := httpx.Limit{Bytes: 1 << 30}
	s, others := newScanner(body, limit, limit), map[string]jsontext.Value{}
	decoder := jsontext.NewDecoder(s, lenient)
	err := eachMember(decoder, func(name string) error {
		if name != "data" {
			value, err := decoder.ReadValue()
			others[name] = value.Clone()
			return err
		}
		text, err := s.takeString()
		if err != nil {
			return err
		}
		taken, err := io.ReadAll(text)
		if data = string(taken); err != nil {
			return err
		}
		return decoder.SkipValue()
	})
	return data, others, err
}

func FuzzTheScannerAgreesWithAWholeDecode(f *testing.F) {
	f.Add([]byte(`{"a":{"data":"\""},"data" : "QU\/\u002B\n=","z":[1,"\\"]}`), true)
	f.Add([]byte(`{"d\u0061ta":"","":null}`), false)
	f.Add([]byte(`{"data":"\u00`), false)
	f.Fuzz(func(t *testing.T, body []byte, bytewise bool) {
		var source io.Reader = bytes.NewReader(body)
		if bytewise {
			source = iotest.OneByteReader(source)
		}
		data, others, err := scan(source)

		var whole map[string]jsontext.Value
		if json.Unmarshal(body, &whole, lenient) != nil || whole["data"].Kind() != '"' || len(body) > scannerBuffer {
			return
		}
		if want := textOf(whole["data"]); !strings.ContainsFunc(want, func(r rune) bool { return r > unicode.MaxASCII }) {
			require.NoError(t, err)
			require.Equal(t, want, data)
			delete(whole, "data")
			require.Equal(t, whole, others)
		}
	})
}

func versionNames(contents *registry.Contents) (names []string) {
	for _, version := range contents.Versions {
		names = append(names, version.Name)
	}
	return names
}

func FuzzAnUpstreamsPackumentIsServedAsOne(f *testing.F) {
	f.Add([]byte(`{"name":"a","dist-tags":{"latest":"1.0.0","x":"2"},"time":{"1.0.0":"2020-01-02T03:04:05Z"},"versions":{"1.0.0":{"keywords":"a,b",` +
		`"deprecated":false,"scripts":{"install":"x"},"dist":{"integrity":"sha512-AA==?x","attestations":{}}},"1.1.0-b":{"dist":[]},"2":7}}`))
	f.Add([]byte(`{"time":{"unpublished":{}}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		contents, err := parsePackument("a", registry.Topic{}, body)
		if err != nil || len(contents.Versions) == 0 {
			return
		}
		document, err := packumentOf(contents, "http://larder/", abbreviate)
		require.NoError(t, err)
		again, err := parsePackument("a", registry.Topic{}, document.encode())
		require.NoError(t, err)
		require.Equal(t, versionNames(contents), versionNames(again))
		for _, version := range again.Versions {
			manifest, _ := parseObject(version.Metadata)
			require.Equal(t, "http://larder/a/-/"+tarballName("a", version.Name), manifest.child("dist").text("tarball"))
		}
		for _, tag := range contents.Tags {
			require.Contains(t, append(versionNames(contents), ""), predecessor(tag, contents.Versions))
		}
		_, err = searchHit(t.Context(), nil, contents, "http://larder/")
		require.NoError(t, err)
	})
}

func FuzzAPublishedTarballCanBeAskedFor(f *testing.F) {
	f.Add("@scope/a.b", "v1.2.3-rc.1+build")
	f.Add("JSONStream", " =0.0.0 ")
	f.Add("-", "1.0.0")
	f.Fuzz(func(t *testing.T, name, typed string) {
		version, err := cleanVersion(typed)
		if err != nil || checkName(name) != nil {
			return
		}
		again, err := cleanVersion(version)
		require.NoError(t, err)
		require.Equal(t, version, again)

		file := tarballName(name, version)
		args, matched := new(on("GET", "*/-/*", nil)).match(httpx.Segments(name+"/-/"+file), nil)
		require.True(t, matched)
		require.Equal(t, []string{name, file}, args)
		require.Equal(t, version, identify(name, file).Version)
	})
}
