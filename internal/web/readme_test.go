package web

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadmeKeepsItsMeaningAndLosesItsPowers(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"# Get *started*!":                        `<h1 id="readme-get-started">Get <em>started</em>!</h1>`,
		"[up](#Get-started)":                      `<p><a href="#readme-get-started">up</a></p>`,
		"[home](https://example.com)":             `<p><a href="https://example.com" rel="nofollow noreferrer">home</a></p>`,
		"![Build <b>](https://example.com/b.svg)": `<p><span class="picture">Build</span></p>`,
		"![](https://example.com/b.svg)":          `<p><span class="picture">image</span></p>`,
		"```html\r\n<script>\r\n```":              "<pre><code>&lt;script&gt;\n</code></pre>",

		"[a](javascript:alert(1)) [b](/ui/sign-out) [c](//example.com)": "<p>a b c</p>",
		`<p id="main" class="notice" style="color:red" onclick="x()">a`: "<p>a</p>",
		"<script>x()</script><style>*{}</style><iframe></iframe><img>":  "",
		`<form action="/"><input name="a"><button>b</button></form>`:    "b",
		"</div></article></main><details><b>a":                          "<details><b>a</b></details>",
	} {
		page, err := markdown(source)
		require.NoError(t, err)
		assert.Equal(t, want, strings.TrimSpace(page), source)
	}
}

func TestIntricateReadmesAreShownAsText(t *testing.T) {
	t.Parallel()
	fill := func(unit string) string { return strings.Repeat(unit, maxReadme/len(unit)) }
	for name, source := range map[string]string{
		"emphasis":   fill("_a*"),
		"links":      fill("[a]("),
		"quotes":     fill(">"),
		"lists":      fill("1. "),
		"open lists": strings.Repeat("- ", 200) + "a" + strings.Repeat("\n", 10_000),
		"table":      strings.Repeat("|a", 1000) + "\n" + strings.Repeat("|-", 1000) + strings.Repeat("\na", 300),
		"references": "[a]: https://example.com/" + strings.Repeat("a", 30_000) + strings.Repeat("\n\n[a]", 100),
		"open link":  `<div><p><a href="https://x/` + strings.Repeat("a", 60_000) + `">` + strings.Repeat("\n\n<p>x", 10_000),
		"escapes":    `<div><p><a href="https://x/?` + strings.Repeat("&", 50_000) + `">` + strings.Repeat("\n\n<p>x", 20),
		"elements":   strings.Repeat("<div>", 600),
	} {
		page, err := newReadmes().render(t.Context(), source)
		require.NoError(t, err)
		assert.True(t, strings.Contains(string(page), "too intricate") && !strings.Contains(string(page), "<div>"), name)
	}
	assert.Less(t, effort(fill("## `option`\n\n- **a** is [this](https://example.com/a_b)\n  - and _that_\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n")), int64(maxEffort))
}

func TestCellsStayText(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"jam": "jam", "org.example:jam": "org.example:jam", "marked": "marked", "": "",
		"@scope/jam": "'@scope/jam", "=1+1": "'=1+1", "-1": "'-1", "1.10": "'1.10", "TRUE": "'TRUE", "sept2": "'sept2", "a;=1+1": "a;'=1+1",
	} {
		assert.Equal(t, want, cell(text))
	}
}
