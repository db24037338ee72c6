package cli

import (
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/larder-registry/larder/internal/apiclient"
)

// Nearly every command is one of these calls.

// list prints all pages of a list, with the named fields as columns.
func (s *session) list(path string, columns ...string) error {
	items, err := fetchAll[jsontext.Value](s, path)
	if err != nil {
		return err
	}
	return printList(s, items, columns)
}

// show calls a route that takes no body, and prints its answer.
func (s *session) show(method, path string) error {
	answer, err := s.do(method, path, nil)
	if err != nil {
		return err
	}
	return s.printDocument(answer)
}

// send calls a route with a body, and prints its answer.
func send[T any](s *session, method, path string, body T) error {
	if err := s.connect(); err != nil {
		return err
	}
	answer, err := apiclient.Send[jsontext.Value](s.ctx, s.client, method, path, body)
	if err != nil {
		return err
	}
	return s.printDocument(answer)
}

// remove calls DELETE, and says what happened.
func (s *session) remove(path, outcome string, args ...any) error {
	return s.perform(http.MethodDelete, path, outcome, args...)
}

// perform calls a route whose answer says nothing, and says what happened.
func (s *session) perform(method, path, outcome string, args ...any) error {
	_, err := s.do(method, path, nil)
	if err == nil {
		s.say(outcome, args...)
	}
	return err
}

func (s *session) do(method, path string, body jsontext.Value) (jsontext.Value, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	return s.client.Do(s.ctx, method, path, body)
}

func fetch[T any](s *session, path string) (T, error) { return call[T](s, http.MethodGet, path) }

func post[T any](s *session, path string) (T, error) { return call[T](s, http.MethodPost, path) }

func call[T any](s *session, method, path string) (document T, _ error) {
	if err := s.connect(); err != nil {
		return document, err
	}
	return apiclient.Call[T](s.ctx, s.client, method, path)
}

func fetchAll[T any](s *session, path string) ([]T, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	return apiclient.List[T](s.ctx, s.client, path)
}

// say tells the person something, and leaves standard output to the results.
func (s *session) say(format string, args ...any) {
	fmt.Fprintln(s.Err, harmless(fmt.Sprintf(format, args...)))
}
