package maven

import (
	"cmp"
	"slices"
	"strings"
)

// sortVersions returns the distinct versions, lowest first, in the order of
// Maven 3.9's ComparableVersion. It reorders its argument.
func sortVersions(versions []string) []string {
	type keyed struct {
		name string
		key  part
	}
	// Maven holds some spellings equal, and orders a few odd ones in a circle.
	// Starting from one order makes the result the same for the same set.
	slices.Sort(versions)
	versions = slices.Compact(versions)
	keys := make([]keyed, len(versions))
	for i, name := range versions {
		keys[i] = keyed{name, parseVersion(name)}
	}
	slices.SortStableFunc(keys, func(a, b keyed) int { return a.key.compare(b.key) })
	for i := range keys {
		versions[i] = keys[i].name
	}
	return versions
}

// kind ranks parts that are of different kinds: 1.x < 1-1 < 1.1.
type kind int

const (
	word kind = iota
	sublist
	number
)

// part is a piece of a version. With no text and no parts it is the null of its
// kind, which is what an absent part compares as.
type part struct {
	kind kind
	// text is a number without leading zeros, or a word in its usual spelling.
	text  string
	parts []part
}

var (
	// wordRanks puts the known words around the release. Any other follows them all.
	wordRanks = map[string]int{"alpha": -7, "beta": -6, "milestone": -5, "rc": -4, "snapshot": -3, "": -2, "sp": -1}
	synonyms  = map[string]string{"ga": "", "final": "", "release": "", "cr": "rc"}
	initials  = map[string]string{"a": "alpha", "b": "beta", "m": "milestone"}
)

func (p part) isNull() bool { return p.text == "" && len(p.parts) == 0 }

func (p part) compare(other part) int {
	switch {
	case p.kind != other.kind:
		return cmp.Compare(p.kind, other.kind)
	case p.kind == number:
		return cmp.Or(cmp.Compare(len(p.text), len(other.text)), cmp.Compare(p.text, other.text))
	case p.kind == word:
		return cmp.Or(cmp.Compare(wordRanks[p.text], wordRanks[other.text]), cmp.Compare(p.text, other.text))
	}
	for i := range max(len(p.parts), len(other.parts)) {
		if order := p.at(i, other).compare(other.at(i, p)); order != 0 {
			return order
		}
	}
	return 0
}

// at pads a list with nulls of the kinds that the longer one has.
func (p part) at(i int, longer part) part {
	if i < len(p.parts) {
		return p.parts[i]
	}
	return part{kind: longer.parts[i].kind}
}

// parseVersion splits at dots, hyphens, and changes between digits and letters.
// All but a dot open a sublist, which holds the whole rest.
func parseVersion(version string) part {
	levels := [][]part{nil}
	for rest := strings.ToLower(version); rest != ""; {
		var token string
		token, rest = cutToken(rest)
		separated := strings.IndexAny(rest, ".-") == 0
		p := part{kind: number, text: strings.TrimLeft(token, "0")}
		if token != "" && !isDigit(token[0]) {
			p = wordOf(token, rest != "" && !separated)
			if !separated && len(levels[len(levels)-1]) > 0 {
				levels = append(levels, nil) // 1.0.RC1 is read as 1.0-RC1.
			}
		}
		levels[len(levels)-1] = append(levels[len(levels)-1], p)
		if rest != "" && rest[0] != '.' {
			levels = append(levels, nil)
		}
		if separated {
			rest = rest[1:]
		}
	}

	list := part{kind: sublist}
	for _, parts := range slices.Backward(levels) {
		for len(parts) > 0 && parts[len(parts)-1].isNull() {
			parts = parts[:len(parts)-1]
		}
		if !list.isNull() {
			parts = append(parts, list)
		}
		list.parts = parts
	}
	return list
}

func cutToken(text string) (token, rest string) {
	end := 0
	for end < len(text) && text[end] != '.' && text[end] != '-' && isDigit(text[end]) == isDigit(text[0]) {
		end++
	}
	return text[:end], text[end:]
}

func wordOf(token string, beforeDigit bool) part {
	if full, ok := initials[token]; ok && beforeDigit {
		token = full
	}
	if usual, ok := synonyms[token]; ok {
		token = usual
	}
	return part{kind: word, text: token}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
