package maven

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
)

func FuzzAPathHasOneLocation(f *testing.F) {
	f.Add("org/ex.ample/a/1.0-SNAPSHOT/a-1.0-20270102.170000-3-scala_2.13.tar.gz.sha1")
	f.Add("com.example/a/1/ivys/ivy.xml")
	f.Add("org/a/SNAPSHOT/maven-metadata.xml.md5")
	f.Add("archetype-catalog.xml")
	f.Fuzz(func(t *testing.T, path string) {
		segments := httpx.Segments(path)
		at, err := locate(segments)
		if err != nil {
			return
		}
		back := repositoryPath(at.pkg, at.file)
		if at.checksum != nil {
			back += at.checksum.suffix
		}
		require.Equal(t, strings.Join(segments, "/"), back)
		if series, isBuild := seriesOfBuild(at.version); isBuild {
			require.Equal(t, at.series, series)
		}
	})
}

func FuzzVersionsHaveOneOrder(f *testing.F) {
	f.Add("1.0-alpha-1", "1.0.RC1", "1-SNAPSHOT")
	f.Add("1..0-", "99999999999999999999.ga", "é1_b2")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		first, second := parseVersion(a), parseVersion(b)
		require.Zero(t, first.compare(parseVersion(a)))
		require.Equal(t, first.compare(second), -second.compare(first))
		require.Equal(t, sortVersions([]string{a, b, c}), sortVersions([]string{c, a, b, a}))
	})
}

func FuzzUpstreamMetadataIsServedAsItWasRead(f *testing.F) {
	f.Add([]byte(`<?xml version="1.0" encoding="ISO-8859-1"?><metadata><versioning><versions><version> 1 </version><version>2-SNAPSHOT</version></versions>`+
		`</versioning><plugins><plugin><name>&eacute;</name><prefix>p</prefix><artifactId>a</artifactId></plugin></plugins></metadata>`), false)
	f.Add([]byte(`<metadata><versioning><snapshot><timestamp>20270102.170000</timestamp><buildNumber>3</buildNumber></snapshot><snapshotVersions><snapshotVersion>`+
		`<classifier>x</classifier><extension>jar</extension><value>1-20270102.170000-3</value></snapshotVersion></snapshotVersions></versioning></metadata>`), true)
	f.Fuzz(func(t *testing.T, body []byte, ofSnapshot bool) {
		at := location{pkg: "org:a", file: metadataName}
		if ofSnapshot {
			at.series = "1-SNAPSHOT"
		}
		_, _ = readPlugins(bytes.NewReader(body))
		read := func(body []byte) (*registry.Contents, error) { return parseMetadata(at.pkg, at.snapshot().Topic, body) }
		contents, err := read(body)
		if err != nil || len(contents.Versions) == 0 {
			return
		}
		served, err := metadataView(at).Render(t.Context(), contents)
		require.NoError(t, err)
		again, err := read(served)
		require.NoError(t, err)
		require.Equal(t, contents.Attributes, again.Attributes)
		for _, version := range contents.Versions {
			require.True(t, ofSnapshot || slices.ContainsFunc(again.Versions, func(v registry.Version) bool { return v.Name == version.Name }), version.Name)
		}
	})
}

func FuzzAChecksumFileGivesADigestOrACause(f *testing.F) {
	f.Add("\ufeff" + strings.Repeat("A1", 20) + " *a.jar\r\n")
	f.Add("SHA1 (a.jar) = " + strings.Repeat("0f", 20))
	f.Fuzz(func(t *testing.T, text string) {
		if digest, err := algorithms[0].read(strings.NewReader(text)); err == nil {
			require.Regexp(t, `^[0-9a-f]{40}$`, digest)
		} else {
			require.Regexp(t, "40 hex digits|limit", err.Error())
		}
	})
}
