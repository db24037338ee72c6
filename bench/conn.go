package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzip"
)

// A request is ready for the wire, so that sending it costs one system call.
type request struct{ head, body []byte }

func (r request) String() string {
	line, _, _ := bytes.Cut(r.head, []byte(" HTTP/"))
	return string(line)
}

// A conn is an HTTP/1.1 client on one connection. net/http's client costs more
// per request than the servers under test, and would hide their differences.
type conn struct {
	to      *server
	socket  net.Conn
	reader  *bufio.Reader
	headers []byte // of the last response
	matcher matcher

	body, unzipped bytes.Buffer
	unzipper       gzip.Reader
}

func newConn(to *server) *conn {
	return &conn{to: to, reader: bufio.NewReaderSize(nil, 128<<10)}
}

func (c *conn) dial() (net.Conn, error) {
	if c.to.secure {
		return tls.Dial("tcp", c.to.addr, nil) //nolint:noctx // Loopback answers at once.
	}
	return net.Dial("tcp", c.to.addr) //nolint:noctx // Loopback answers at once.
}

func (c *conn) close() {
	if c.socket != nil {
		_ = c.socket.Close()
		c.socket = nil
	}
}

// expect sends r, and fails unless the answer has this status and body.
func (c *conn) expect(r request, status int, body []byte) error {
	c.matcher.rest = body
	if err := c.do(r, status, &c.matcher); err != nil {
		return err
	}
	if missing := len(c.matcher.rest); missing > 0 {
		return fmt.Errorf("%s: %w: %d bytes short", r, errWrongBody, missing)
	}
	return nil
}

// find sends r, and fails unless the answer, gzipped or not, holds text.
func (c *conn) find(r request, text string) error {
	c.body.Reset()
	if err := c.do(r, http.StatusOK, &c.body); err != nil {
		return err
	}
	body := c.body.Bytes()
	if c.unzipper.Reset(&c.body) == nil {
		c.unzipped.Reset()
		if _, err := c.unzipped.ReadFrom(&c.unzipper); err != nil {
			return fmt.Errorf("%s: %w", r, err)
		}
		body = c.unzipped.Bytes()
	}
	if !bytes.Contains(body, []byte(text)) {
		return fmt.Errorf("%s: %w: it lacks %s", r, errWrongBody, text)
	}
	return nil
}

// do sends r, and fails unless the answer has this status. The answer's body
// goes to sink, which may be nil.
func (c *conn) do(r request, status int, sink io.Writer) error {
	got, err := c.send(r)
	if err != nil {
		return fmt.Errorf("%s: %w", r, err)
	}
	if got != status {
		var reason bytes.Buffer
		_ = c.readBody(r, &reason)
		return fmt.Errorf("%s: status %d, not %d: %.300s", r, got, status, &reason)
	}
	if sink == nil {
		sink = io.Discard
	}
	if err := c.readBody(r, sink); err != nil {
		return fmt.Errorf("%s: %w", r, err)
	}
	if bytes.EqualFold(c.header("Connection"), []byte("close")) {
		c.close()
	}
	return nil
}

// send writes r and reads the answer up to its body.
func (c *conn) send(r request) (status int, err error) {
	if c.socket == nil {
		if c.socket, err = c.dial(); err != nil {
			return 0, err
		}
		c.reader.Reset(c.socket)
	}
	if err := c.socket.SetDeadline(time.Now().Add(2 * time.Minute)); err != nil {
		return 0, err
	}
	if len(r.body) == 0 {
		_, err = c.socket.Write(r.head)
	} else {
		_, err = (&net.Buffers{r.head, r.body}).WriteTo(c.socket)
	}
	if err != nil {
		return 0, err
	}
	c.headers = c.headers[:0]
	for !bytes.HasSuffix(c.headers, []byte("\r\n\r\n")) {
		line, err := c.reader.ReadSlice('\n')
		if err != nil {
			return 0, err
		}
		c.headers = append(c.headers, line...)
	}
	_, rest, _ := bytes.Cut(c.headers, []byte(" "))
	return strconv.Atoi(string(rest[:min(3, len(rest))]))
}

// header returns a header of the last response. It is valid until the next.
func (c *conn) header(name string) []byte {
	for line := range bytes.Lines(c.headers) {
		if n := len(name); len(line) > n && line[n] == ':' && bytes.EqualFold(line[:n], []byte(name)) {
			return bytes.TrimSpace(line[n+1:])
		}
	}
	return nil
}

func (c *conn) readBody(r request, sink io.Writer) error {
	if bytes.HasPrefix(r.head, []byte("HEAD ")) {
		return nil
	}
	if length := c.header("Content-Length"); length != nil {
		n, err := strconv.Atoi(string(length))
		if err != nil {
			return err
		}
		return c.copy(sink, n)
	}
	if c.header("Transfer-Encoding") == nil {
		return nil
	}
	if _, err := io.Copy(sink, httputil.NewChunkedReader(c.reader)); err != nil {
		return err
	}
	return c.copy(io.Discard, len("\r\n"))
}

// copy hands sink n bytes straight from the read buffer.
func (c *conn) copy(sink io.Writer, n int) error {
	for n > 0 {
		if _, err := c.reader.Peek(1); err != nil {
			return err
		}
		piece, _ := c.reader.Peek(min(n, c.reader.Buffered()))
		if _, err := sink.Write(piece); err != nil {
			return err
		}
		_, _ = c.reader.Discard(len(piece))
		n -= len(piece)
	}
	return nil
}

var errWrongBody = errors.New("wrong body")

// A matcher accepts only the bytes that it was given, in order.
type matcher struct{ rest []byte }

func (m *matcher) Write(p []byte) (int, error) {
	rest, ok := bytes.CutPrefix(m.rest, p)
	if !ok {
		return 0, errWrongBody
	}
	m.rest = rest
	return len(p), nil
}
