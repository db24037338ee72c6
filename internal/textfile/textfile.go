// Package textfile reads the small text files that people supply, however their editor or shell saved them.
package textfile

import (
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Joining files leaves byte-order marks in the middle, where they would hide a certificate.
var plain = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n")

// Read returns a file as UTF-8, with Unix line ends and no byte-order mark.
func Read(path string) (string, error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return plain.Replace(string(text)), err
}
