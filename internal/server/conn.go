package server

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const checksPerPatience = 4

type patientListener struct {
	*net.TCPListener
	patience time.Duration
}

func (l patientListener) Accept() (net.Conn, error) {
	socket, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	conn := &patientConn{TCPConn: socket, patience: l.patience}
	conn.renew()
	return conn, nil
}

// patientConn gives up on a client that takes nothing. A slow but steady
// download may take as long as it needs.
//
// Its write deadline is only a moment to look for progress. It moves when a
// write runs into it, so the usual answer touches no timer.
type patientConn struct {
	*net.TCPConn
	patience time.Duration
	// strict is set while the deadline is a caller's own, as in TLS's handshake and farewell.
	strict atomic.Bool
	// gathered, while it is set, takes the writes in place of the socket.
	gathered *[]byte
}

func (c *patientConn) renew() {
	_ = c.TCPConn.SetWriteDeadline(time.Now().Add(c.patience / checksPerPatience)) // If the connection is gone, the write says so.
}

func (c *patientConn) SetWriteDeadline(deadline time.Time) error {
	if !deadline.IsZero() {
		c.strict.Store(true)
		return c.TCPConn.SetWriteDeadline(deadline)
	}
	if c.strict.CompareAndSwap(true, false) {
		c.renew()
	}
	return nil
}

// persist repeats a write that stops at the deadline, for as long as the client takes anything.
func (c *patientConn) persist(write func() (int64, error)) (written int64, _ error) {
	for fruitless := 0; ; c.renew() {
		n, err := write()
		if written += n; err == nil || !errors.Is(err, os.ErrDeadlineExceeded) || c.strict.Load() {
			return written, err
		}
		if fruitless++; n > 0 {
			fruitless = 0
		}
		if fruitless > checksPerPatience {
			// Without a reset, the kernel would go on offering what it holds.
			return written, errors.Join(err, c.SetLinger(0), c.Close())
		}
	}
}

func (c *patientConn) Write(p []byte) (int, error) {
	if c.gathered != nil {
		*c.gathered = append(*c.gathered, p...)
		return len(p), nil
	}
	written, err := c.persist(func() (int64, error) {
		n, err := c.TCPConn.Write(p)
		p = p[n:]
		return int64(n), err
	})
	return int(written), err
}

// ReadFrom keeps sendfile working.
func (c *patientConn) ReadFrom(source io.Reader) (int64, error) {
	if part, ok := source.(*io.LimitedReader); ok {
		if file, ok := part.R.(*os.File); ok {
			return c.sendFile(file, part)
		}
	}
	return io.Copy(struct{ io.Writer }{c}, source)
}

func (c *patientConn) sendFile(file *os.File, part *io.LimitedReader) (int64, error) {
	c.renew() // Past its deadline, net would not try sendfile.
	return c.persist(func() (int64, error) {
		left := part.N
		n, err := c.TCPConn.ReadFrom(part)
		// Where there is no sendfile, net copies through a buffer and drops what is left in it.
		if dropped := left - n - part.N; dropped > 0 {
			part.N += dropped
			if _, err := file.Seek(-dropped, io.SeekCurrent); err != nil {
				return n, err
			}
		}
		return n, err
	})
}
