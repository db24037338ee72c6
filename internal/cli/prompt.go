package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// terminal returns the descriptor of standard input, if a person is typing there.
func (s *session) terminal() (int, bool) {
	if file, ok := s.In.(*os.File); ok {
		return int(file.Fd()), term.IsTerminal(int(file.Fd()))
	}
	return 0, false
}

// askSecret reads from a prompt, or else the next line of standard input. No
// flag takes a secret, since other users of a machine can read command lines.
func (s *session) askSecret(what string) (secret string, err error) {
	if descriptor, typed := s.terminal(); typed {
		secret, err = s.prompt(descriptor, what)
	} else {
		if s.input == nil {
			s.input = bufio.NewReader(transform.NewReader(s.In, unicode.BOMOverride(transform.Nop)))
		}
		secret, err = s.input.ReadString('\n')
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	if secret = strings.TrimRight(secret, "\r\n"); secret == "" {
		return "", fmt.Errorf("the %s is missing; type it at the prompt, or send it as a line on standard input", strings.ToLower(what))
	}
	return secret, nil
}

// prompt uses raw mode, where Ctrl-C is a key that ends the line, and the terminal is always restored.
func (s *session) prompt(descriptor int, what string) (string, error) {
	before, err := term.MakeRaw(descriptor)
	if err != nil {
		return "", err
	}
	secret, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{s.In, s.Err}, "").ReadPassword(what + ": ")
	return secret, errors.Join(err, term.Restore(descriptor, before))
}

func (s *session) askNewPassword() (string, error) {
	password, err := s.askSecret("New password")
	if _, typed := s.terminal(); err != nil || !typed {
		return password, err
	}
	again, err := s.askSecret("New password again")
	if err == nil && again != password {
		err = errors.New("the two passwords differ; nothing was changed")
	}
	return password, err
}
