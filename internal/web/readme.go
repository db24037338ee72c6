package web

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"html/template"
	"regexp"
	"slices"
	"strings"

	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markup "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/larder-registry/larder/internal/cache"
	"github.com/larder-registry/larder/internal/names"
)

const (
	maxReadme        = 128 << 10
	readmeCacheBytes = 8 << 20
	maxAnchor        = 200
	// anchorPrefix keeps a README's headings from taking the ids of the page.
	anchorPrefix = "readme-"
)

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

type readmes struct {
	rendered *cache.Cache[[sha256.Size]byte, template.HTML]
}

func newReadmes() readmes {
	return readmes{cache.New(readmeCacheBytes, func(_ [sha256.Size]byte, page template.HTML) int { return len(page) })}
}

// render returns a README as HTML that can do nothing but be read.
func (r readmes) render(ctx context.Context, source string) (template.HTML, error) {
	source = strings.TrimPrefix(names.Excerpt(source, maxReadme), "\ufeff")
	return r.rendered.Get(ctx, sha256.Sum256([]byte(source)), 0, func(context.Context) (template.HTML, error) {
		page, err := markdown(source)
		if err != nil {
			page = `<p class="soft">This README is too intricate to format, so here is its source.</p><pre>` + html.EscapeString(source) + "</pre>"
		}
		return template.HTML(page), nil
	})
}

func markdown(source string) (string, error) {
	if effort(source) > maxEffort {
		return "", errIntricate
	}
	converter := goldmark.New(goldmark.WithRendererOptions(markup.WithUnsafe()), goldmark.WithExtensions(
		extension.Linkify, extension.Strikethrough, extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))))
	document := converter.Parser().Parse(text.NewReader([]byte(source)))
	if linkBytes(document) > maxRendered {
		return "", errIntricate
	}
	var raw bytes.Buffer
	if err := converter.Renderer().Render(&raw, []byte(source), document); err != nil {
		return "", err
	}
	// The sanitiser leaves end tags as they come, and a stray one would close the page's own.
	nodes, err := html.ParseFragment(readmePolicy().SanitizeReader(&raw), &html.Node{Type: html.ElementNode, Data: "article", DataAtom: atom.Article})
	if err != nil {
		return "", err
	}
	if treeBytes(nodes) > maxRendered {
		return "", errIntricate
	}
	var page strings.Builder
	for _, node := range nodes {
		for _, each := range withDescendants(node) {
			adapt(each)
		}
		if err := html.Render(&page, node); err != nil {
			return "", err
		}
	}
	if page.Len() > maxRendered { // Escaping makes up to five bytes of one.
		return "", errIntricate
	}
	return page.String(), nil
}

func withDescendants(node *html.Node) []*html.Node {
	return append(slices.Collect(node.Descendants()), node)
}

func readmePolicy() *bluemonday.Policy {
	policy := bluemonday.NewPolicy()
	policy.AllowElements(strings.Fields(`h1 h2 h3 h4 h5 h6 p div span br hr blockquote pre code kbd samp b i em strong s del ins sub sup
		ul ol li dl dt dd table thead tbody tfoot tr th td details summary`)...)
	policy.AllowAttrs("align").Matching(bluemonday.CellAlign).OnElements("p", "div", "th", "td", "h1", "h2", "h3")
	policy.AllowAttrs("start").Matching(bluemonday.Integer).OnElements("ol")
	policy.AllowAttrs("alt").OnElements("img")
	policy.AllowAttrs("href").Matching(regexp.MustCompile(`(?i)^(https?://|mailto:|#)`)).OnElements("a")
	policy.AllowURLSchemes("http", "https", "mailto").AllowRelativeURLs(true)
	return policy.RequireNoFollowOnFullyQualifiedLinks(true).RequireNoReferrerOnFullyQualifiedLinks(true)
}

// adapt gives headings their anchors, and puts an image's words in its place,
// since loading one would tell another host who reads what.
func adapt(node *html.Node) {
	switch node.DataAtom {
	case atom.Img:
		words := cmp.Or(strings.TrimSpace(node.Attr[0].Val), "image") // Its only attribute, without which it was dropped.
		node.Data, node.DataAtom, node.Attr = "span", atom.Span, []html.Attribute{{Key: "class", Val: "picture"}}
		node.AppendChild(&html.Node{Type: html.TextNode, Data: words})
	case atom.A:
		for i, attribute := range node.Attr {
			if anchor, local := strings.CutPrefix(attribute.Val, "#"); local {
				node.Attr[i].Val = "#" + anchorPrefix + strings.ToLower(anchor)
			}
		}
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		var words strings.Builder
		for inner := range node.Descendants() {
			if inner.Type == html.TextNode && words.Len() < maxAnchor {
				words.WriteString(names.Excerpt(inner.Data, maxAnchor))
			}
		}
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(strings.TrimSpace(words.String())), ""), " ", "-")
		node.Attr = append(node.Attr, html.Attribute{Key: "id", Val: anchorPrefix + anchor})
	}
}
