package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/larder-registry/larder/internal/units"
)

const maxCellLength = 80

// harmless spells out what would move a terminal's cursor or reorder its text.
// The spelling is JSON's, so a line of JSON keeps its meaning.
func harmless(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func printJSON[T any](out io.Writer, document T) error {
	text, err := json.Marshal(document, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return printText(out, string(text))
}

// printText keeps a text's lines, and makes each harmless.
func printText(out io.Writer, text string) error {
	var safe strings.Builder
	for line := range strings.Lines(text) {
		safe.WriteString(harmless(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")) + "\n")
	}
	_, err := io.WriteString(out, safe.String())
	return err
}

// field is a member of a document. The end of its name says how to show it.
type field struct {
	name  string
	value jsontext.Value
}

// fieldsOf keeps a document's order, and flattens the objects in it to names such as "remote.url".
func fieldsOf(prefix string, document jsontext.Value) (fields []field, _ error) {
	decoder := jsontext.NewDecoder(strings.NewReader(string(document)))
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	for decoder.PeekKind() == '"' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		name := prefix + token.String()
		value, err := decoder.ReadValue()
		found := []field{{name, value.Clone()}}
		if err == nil && value.Kind() == '{' {
			found, err = fieldsOf(name+".", value)
		}
		if err != nil {
			return nil, err
		}
		fields = append(fields, found...)
	}
	return fields, nil
}

func label(name string) string {
	for _, unit := range []string{"_count", "_bytes", "_at"} {
		name = strings.TrimSuffix(name, unit)
	}
	return harmless(strings.ReplaceAll(name, "_", " "))
}

func (f field) String() string {
	text := string(f.value)
	switch f.value.Kind() {
	case 0, 'n':
		text = ""
	case 't':
		text = "yes"
	case 'f':
		text = "no"
	case '"':
		_ = json.Unmarshal(f.value, &text) // The decoder has checked it.
		if at, err := time.Parse(time.RFC3339, text); err == nil && (strings.HasSuffix(f.name, "_at") || f.name == "time") {
			text = localTime(at)
		}
	case '0':
		if text == "0" && (f.name == "quota_bytes" || f.name == "remote.max_size_bytes") {
			text = "no limit"
		} else if size, err := strconv.ParseInt(text, 10, 64); err == nil && size >= 0 && strings.HasSuffix(f.name, "_bytes") {
			text = units.Bytes(size).String()
		}
	case '[':
		items := f.items()
		words := make([]string, len(items))
		for i, item := range items {
			words[i] = field{value: item}.String()
		}
		text = strings.Join(words, ", ")
	}
	return cmp.Or(harmless(text), "-")
}

// items is empty unless the value is a list.
func (f field) items() (items []jsontext.Value) {
	_ = json.Unmarshal(f.value, &items)
	return items
}

func localTime(at time.Time) string { return at.Local().Format("2006-01-02 15:04") }

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

// printDocument prints every field, so a new one needs no code here.
func (s *session) printDocument(document jsontext.Value) error {
	if s.JSON {
		return printJSON(s.Out, document)
	}
	fields, err := fieldsOf("", document)
	if err != nil {
		return err
	}
	table := newTable(s.Out)
	var lists []field
	for _, f := range fields {
		if items := f.items(); len(items) > 0 && items[0].Kind() == '{' {
			lists = append(lists, f)
		} else {
			fmt.Fprintf(table, "%s\t%s\n", label(f.name), f)
		}
	}
	err = table.Flush()
	for _, list := range lists {
		fmt.Fprintf(s.Out, "\n%s:\n", label(list.name))
		err = errors.Join(err, printList(s, list.items(), columnsOf(list.items())))
	}
	return err
}

// columnsOf names every field that any of some objects has.
func columnsOf(objects []jsontext.Value) (columns []string) {
	for _, object := range objects {
		fields, _ := fieldsOf("", object) // Printing it reports the error.
		for _, f := range fields {
			if !slices.Contains(columns, f.name) {
				columns = append(columns, f.name)
			}
		}
	}
	return columns
}

func printList[T any](s *session, items []T, columns []string) error {
	if s.JSON {
		return printJSON(s.Out, items)
	}
	if len(items) == 0 {
		s.say("There are none yet.")
		return nil
	}
	table, cells := newTable(s.Out), make([]string, len(columns))
	for i, column := range columns {
		cells[i] = strings.ToUpper(label(column))
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
	for _, item := range items {
		document, err := json.Marshal(item)
		if err != nil {
			return err
		}
		fields, err := fieldsOf("", document)
		if err != nil {
			return err
		}
		for i, column := range columns {
			cells[i] = cell(fields, column, i == 0)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// cell shortens long text, but never the name by which the item is known.
func cell(fields []field, column string, isName bool) string {
	var found field
	for _, f := range fields {
		if f.name == column {
			found = f
		}
	}
	if text := []rune(found.String()); len(text) > maxCellLength && !isName {
		return string(text[:maxCellLength-1]) + "…"
	}
	return found.String()
}
