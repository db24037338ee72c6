package registry

import (
	"crypto"
	"fmt"
	"strings"
)

// Digests are lower-case hex. A stored file always has SHA256.
type Digests struct{ MD5, SHA1, SHA256, SHA512 string }

var digestAlgorithms = []struct {
	hash crypto.Hash
	of   func(Digests) string
}{
	{crypto.MD5, func(d Digests) string { return d.MD5 }},
	{crypto.SHA1, func(d Digests) string { return d.SHA1 }},
	{crypto.SHA256, func(d Digests) string { return d.SHA256 }},
	{crypto.SHA512, func(d Digests) string { return d.SHA512 }},
}

func (d Digests) algorithms() (known []crypto.Hash) {
	for _, algorithm := range digestAlgorithms {
		if algorithm.of(d) != "" {
			known = append(known, algorithm.hash)
		}
	}
	return known
}

// verify compares the digests that d has.
func (d Digests) verify(actual Digests) error {
	for _, algorithm := range digestAlgorithms {
		if want, got := algorithm.of(d), algorithm.of(actual); want != "" && !strings.EqualFold(want, got) {
			return fmt.Errorf("the file's %s is %s, where %s was announced", algorithm.hash, got, want)
		}
	}
	return nil
}
