package setup

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

func yarnrc(t Target) Snippet {
	return Snippet{"In ~/.yarnrc.yml, for Yarn 2 and later", alone(mergeYarn, t)}
}

func yarnFile(home Home) string { return filepath.Join(home.Folder, ".yarnrc.yml") }

// mergeYarn keeps the token from the top level, from where Yarn would send it to any registry.
func mergeYarn(f *file, t Target) error {
	if strings.Count(f.text, "\r") != strings.Count(f.text, "\r\n") {
		return errors.New("a line of it ends in a carriage return alone; save it with Unix or Windows line ends")
	}
	server, auth := []string{}, []string{"npmRegistries", t.url("npm")}
	if t.Scope != "" {
		server = []string{"npmScopes", strings.TrimPrefix(t.Scope, "@")}
		auth = server
	}
	// Without the second, a scope's packages are published to the default registry.
	address := strconv.Quote(t.url("npm"))
	err := cmp.Or(f.setYAML(server, "npmRegistryServer", address), f.setYAML(server, "npmPublishRegistry", address))
	if t.Token != "" {
		err = cmp.Or(err, f.setYAML(auth, "npmAuthToken", strconv.Quote(t.Token)), f.setYAML(auth, "npmAlwaysAuth", "true"))
	}
	if t.insecure() {
		err = cmp.Or(err, f.includeInYAML("unsafeHttpWhitelist", (&url.URL{Host: t.host()}).Hostname()))
	}
	return err
}

var errYAMLShape = errors.New("its layout is not one that can be edited safely; leave out --write and copy the settings")

// parseYAML returns the file's mapping, which is empty for a file without one.
func (f *file) parseYAML() (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(f.text), &document); err != nil {
		return nil, err
	}
	if len(document.Content) == 0 {
		return &yaml.Node{}, nil
	}
	return document.Content[0], checkBlock(document.Content[0])
}

// checkBlock admits a mapping with one key to a line, or nothing.
func checkBlock(node *yaml.Node) error {
	if node.Kind == yaml.MappingNode && node.Style == 0 && node.Anchor == "" || node.Tag == "!!null" && node.Value == "" {
		return nil
	}
	return errYAMLShape
}

func member(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			return pair[0], pair[1]
		}
	}
	return nil, nil
}

// cutYAML returns the value at a path, and all else that the file means.
func (f *file) cutYAML(path []string) (value any, rest map[string]any, _ error) {
	err := yaml.Unmarshal([]byte(strings.TrimSuffix(f.text, "\n")+"\n"), &rest)
	if rest == nil {
		rest = map[string]any{}
	}
	mapping, last := rest, len(path)-1
	for _, name := range path[:last] {
		inner, _ := mapping[name].(map[string]any)
		if inner == nil {
			inner = map[string]any{}
		}
		mapping[name], mapping = inner, inner
	}
	value = mapping[path[last]]
	delete(mapping, path[last])
	return value, rest, err
}

// checkedEdit fails unless an edit puts a word in the value at a path, and changes
// nothing else. YAML has too many spellings to foresee each that would mislead it.
func (f *file) checkedEdit(path []string, word string, edit func() error) error {
	_, before, err := f.cutYAML(path)
	if err = cmp.Or(edit(), err); err != nil {
		return err
	}
	if value, after, err := f.cutYAML(path); err != nil || !strings.Contains(fmt.Sprint(value), word) || !reflect.DeepEqual(before, after) {
		return errYAMLShape
	}
	return nil
}

// setYAML gives a value of one line to a member of the mapping at a path.
func (f *file) setYAML(path []string, name, text string) error {
	return f.checkedEdit(append(slices.Clip(path), name), strings.Trim(text, `["]`), func() error { return f.spliceYAML(path, name, text) })
}

func (f *file) spliceYAML(path []string, name, text string) error {
	mapping, err := f.parseYAML()
	if err != nil {
		return err
	}
	line, column := 0, 1
	for path = append(slices.Clip(path), name); ; path = path[1:] {
		if len(mapping.Content) > 0 {
			column = mapping.Content[0].Column
		}
		key, value := member(mapping, path[0])
		switch {
		case key == nil:
			f.insertLines(line, column, nestYAML(path, text))
			return nil
		case len(path) > 1:
			if err := checkBlock(value); err != nil {
				return err
			}
			mapping, line, column = value, key.Line+1, key.Column+2
		case value.Line != key.Line || value.Anchor != "" || value.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
			return errYAMLShape
		default:
			f.splice(f.lineStart(key.Line), f.lineStart(key.Line+1), strings.Repeat(" ", key.Column-1)+nestYAML(path, text)+"\n")
			return nil
		}
	}
}

// includeInYAML makes a list at the top level hold an item.
func (f *file) includeInYAML(name, item string) error {
	return f.checkedEdit([]string{name}, item, func() error { return f.spliceYAMLItem(name, item) })
}

func (f *file) spliceYAMLItem(name, item string) error {
	mapping, err := f.parseYAML()
	if err != nil {
		return err
	}
	_, list := member(mapping, name)
	switch list = cmp.Or(list, &yaml.Node{Tag: "!!null"}); {
	case slices.ContainsFunc(list.Content, func(n *yaml.Node) bool { return n.Value == item }):
	case list.Tag == "!!null", list.Kind == yaml.SequenceNode && len(list.Content) == 0:
		return f.spliceYAML(nil, name, fmt.Sprintf("[%q]", item))
	case list.Kind != yaml.SequenceNode || list.Anchor != "":
		return errYAMLShape
	case list.Style == yaml.FlowStyle:
		inside := min(f.lineStart(list.Line)+list.Column, len(f.text))
		f.splice(inside, inside, fmt.Sprintf("%q, ", item))
	default:
		f.insertLines(list.Line, list.Column, fmt.Sprintf("- %q", item))
	}
	return nil
}

var yarnSetting = regexp.MustCompile(`^(npm|unsafe)[A-Z]\w+$`)

func nestYAML(path []string, text string) string {
	key := path[0]
	if !yarnSetting.MatchString(key) {
		key = strconv.Quote(key)
	}
	if len(path) == 1 {
		return key + ": " + text
	}
	return key + ":" + indented("\n"+nestYAML(path[1:], text), 1)
}
