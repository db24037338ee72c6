package setup

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// file is edited in place, since decoding and encoding it would lose its
// comments, order and spacing.
type file struct{ text, newline string }

func (f *file) splice(from, to int, text string) {
	f.text = f.text[:from] + strings.ReplaceAll(text, "\n", f.newline) + f.text[to:]
}

// lineStart returns where a line begins, counting from 1. Line 0, or one past the last, is the end.
func (f *file) lineStart(number int) (offset int) {
	for line := range strings.Lines(f.text) {
		if number--; number == 0 {
			break
		}
		offset += len(line)
	}
	return offset
}

// insertLines puts text before a line, with each of its own lines at a column.
func (f *file) insertLines(before, column int, text string) {
	if f.lineStart(before) == len(f.text) && f.text != "" && !strings.HasSuffix(f.text, "\n") {
		f.text += f.newline
	}
	at, margin := f.lineStart(before), strings.Repeat(" ", column-1)
	f.splice(at, at, margin+strings.ReplaceAll(text, "\n", "\n"+margin)+"\n")
}

// alone returns what a merge makes of an empty file.
func alone(merge func(*file, Target) error, t Target) string {
	f := &file{newline: "\n"}
	_ = merge(f, t) // It reads only what it wrote.
	return strings.TrimSpace(f.text)
}

type setting struct{ key, value string }

func lines(settings []setting) string {
	text := make([]string, len(settings))
	for i, s := range settings {
		text[i] = s.key + "=" + s.value
	}
	return strings.Join(text, "\n")
}

var sectionHeader = regexp.MustCompile(`(?m)^[ \t]*\[.*\][ \t\r]*$`)

// setLines edits a file of key=value lines, above any [section].
func (f *file) setLines(settings []setting) {
	var sections string
	if at := sectionHeader.FindStringIndex(f.text); at != nil {
		f.text, sections = f.text[:at[0]], f.text[at[0]:]
	}
	for _, s := range settings {
		line := s.key + "=" + s.value
		if old := regexp.MustCompile(`(?m)^[ \t]*` + regexp.QuoteMeta(s.key) + `[ \t]*=[^\r\n]*`); old.MatchString(f.text) {
			f.text = old.ReplaceAllLiteralString(f.text, line)
			continue
		}
		f.insertLines(0, 1, line)
	}
	f.text += sections
}

// setJSON gives a value to the member at a path, in the valid object that begins at start.
func (f *file) setJSON(start, depth int, path []string, value string) error {
	decoder := jsontext.NewDecoder(strings.NewReader(f.text[start:]))
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	inside, nested := start+int(decoder.InputOffset()), value
	for _, name := range slices.Backward(path[1:]) {
		nested = fmt.Sprintf("{%q: %s}", name, nested)
	}
	indent := "\n" + strings.Repeat("\t", depth)
	ending := indent
	for decoder.PeekKind() == '"' {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		old, err := decoder.ReadValue()
		switch end := start + int(decoder.InputOffset()); {
		case err != nil:
			return err
		case name != path[0]:
			ending = ","
		case len(path) > 1 && old.Kind() == '{':
			return f.setJSON(end-len(old), depth+1, path[1:], value)
		default:
			f.splice(end-len(old), end, nested)
			return nil
		}
	}
	f.splice(inside, inside, fmt.Sprintf("%s\t%q: %s%s", indent, path[0], nested, ending))
	return nil
}

// element is where an XML element lies in a file.
type element struct {
	name, text string
	// closing is where its end tag begins, which for <empty/> is its end.
	start, closing, end int
	children            []*element
}

func (e *element) child(match func(*element) bool) *element {
	if i := slices.IndexFunc(e.children, match); i >= 0 {
		return e.children[i]
	}
	return nil
}

func named(name string) func(*element) bool { return func(e *element) bool { return e.name == name } }

func (f *file) parseXML(rootName string) (*element, error) {
	// Only the markup matters, and that is ASCII in whichever encoding the file declares.
	markup := []byte(f.text)
	for i := range markup {
		if markup[i] > '~' {
			markup[i] = '_'
		}
	}
	decoder := xml.NewDecoder(strings.NewReader(string(markup)))
	decoder.Entity = xml.HTMLEntity // Maven's parser knows them.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	open := []*element{{}}
	for {
		at, top := int(decoder.InputOffset()), open[len(open)-1]
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			if root := top.child(named(rootName)); root != nil {
				return root, nil
			}
			return nil, fmt.Errorf("it has no <%s> element", rootName)
		}
		if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			child := &element{name: token.Name.Local, start: at}
			top.children, open = append(top.children, child), append(open, child)
		case xml.CharData:
			top.text += strings.TrimSpace(string(token))
		case xml.EndElement:
			top.closing, top.end, open = at, int(decoder.InputOffset()), open[:len(open)-1]
		}
	}
}

// addXML makes text the last child of an element that is depth below the root.
func (f *file) addXML(parent *element, depth int, text string) {
	text = indented("\n"+text, depth+1)
	if parent.closing == parent.end {
		f.splice(parent.end-len("/>"), parent.end, ">"+text+indented("\n</"+parent.name+">", depth))
		return
	}
	at := len(strings.TrimRight(f.text[:parent.closing], " \t\r\n"))
	f.splice(at, at, text)
}

// indented moves all lines but the first.
func indented(text string, depth int) string {
	return strings.ReplaceAll(text, "\n", "\n"+strings.Repeat("  ", depth))
}
