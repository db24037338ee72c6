package web

import (
	"errors"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/ast"
	"golang.org/x/net/html"
)

// Markdown can be written so that 100 KB take a minute to parse, or become a
// gigabyte of HTML, and the parser cannot be interrupted. So the cost is
// estimated first, in units of about a nanosecond.
const (
	maxEffort   = 200_000_000
	cellEffort  = 3000
	levelEffort = 300
	maxRendered = 2 << 20
)

var errIntricate = errors.New("the README is too intricate to render")

// freshBlock matches lines that always end the paragraph before them.
var freshBlock = regexp.MustCompile(`^([ \t\r\n]*$| {0,3}([-+*]|#{1,6}) +[^\s])`)

// nesting matches the marks of the quotes and lists that a line opens, with their indent.
var nesting = regexp.MustCompile(`^([ \t]*(>|([-+*]|\d+[.)])[ \t\r\n]))+`)

// effort is an upper bound: each mark may cause a search through its whole
// paragraph, each line of a table is filled up to the widest, and each line at
// all is offered to every list that is open.
func effort(text string) (total int64) {
	var size, marks, lines, columns, depth int64
	settle := func() {
		total += marks*size + cellEffort*lines*columns
		size, marks, lines, columns = 0, 0, 0, 0
	}
	for line := range strings.Lines(text) {
		if freshBlock.MatchString(line) {
			settle()
		}
		size, lines, columns = size+int64(len(line)), lines+1, max(columns, int64(strings.Count(line, "|")))
		opened := nesting.FindString(line)
		depth = max(depth, int64(len(opened)+3*strings.Count(opened, "\t")))
		total += levelEffort * (depth + int64(len(opened))*int64(len(opened))/100)
		for _, mark := range []string{"[", "*", "_", "~", "`", ">"} {
			marks += int64(strings.Count(line, mark))
		}
	}
	settle()
	return total
}

// linkBytes is what a document's links come to. Any number of them can repeat one long definition.
func linkBytes(document ast.Node) (total int) {
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // It returns only our error.
		if link, ok := node.(*ast.Link); ok && entering {
			total += len(link.Destination) + len(link.Title)
		} else if image, ok := node.(*ast.Image); ok && entering {
			total += len(image.Destination) + len(image.Title)
		}
		return ast.WalkContinue, nil
	})
	return total
}

// treeBytes is about what HTML comes to. The parser repeats an unclosed link in every paragraph.
func treeBytes(nodes []*html.Node) (total int) {
	for _, top := range nodes {
		for _, node := range withDescendants(top) {
			total += len("<></>") + len(node.Data)
			for _, attribute := range node.Attr {
				total += len(attribute.Key) + len(attribute.Val)
			}
		}
	}
	return total
}
