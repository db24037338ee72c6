package main

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"net/http"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// connections is how many clients a row has, unless it is about a lone one.
const connections = 32

// A site is one repository on one server.
type site struct {
	*server

	path string
}

// request renders a request for a path below the site. Each header is a
// "Name: value".
func (s site) request(method, path string, body []byte, headers ...string) request {
	head := fmt.Appendf(nil, "%s %s%s HTTP/1.1\r\nHost: %s\r\n", method, s.path, path, s.addr)
	auth := s.readAuth
	if method != http.MethodGet && method != http.MethodHead {
		auth = s.writeAuth
		head = fmt.Appendf(head, "Content-Length: %d\r\n", len(body))
	}
	if auth != "" {
		head = fmt.Appendf(head, "Authorization: %s\r\n", auth)
	}
	for _, header := range headers {
		head = fmt.Appendf(head, "%s\r\n", header)
	}
	return request{head: append(head, "\r\n"...), body: body}
}

// call sends one request, which must get the given status, outside any pass.
func (s site) call(r request, status int) ([]byte, error) {
	c := newConn(s.server)
	defer c.close()
	var body bytes.Buffer
	err := c.do(r, status, &body)
	return body.Bytes(), err
}

// repeat is the workload that sends one read again and again, and wants the
// same body each time.
func (s site) repeat(clients int, r request, body []byte) workload {
	return load{to: s.server, clients: clients, limit: math.MaxInt, operation: func(c *conn, _ int) error {
		return c.expect(r, http.StatusOK, body)
	}}.always
}

// create is the load that sends every write once, and wants 201 for each.
func (s site) create(clients int, requests []request) load {
	return load{to: s.server, clients: clients, limit: len(requests), operation: func(c *conn, i int) error {
		return c.do(requests[i], http.StatusCreated, nil)
	}}
}

// A load is the work of one pass.
type load struct {
	to      *server
	clients int
	// limit ends the pass early, after this many operations.
	limit int
	// operation does the i'th piece of work, and fails on a wrong answer.
	operation func(c *conn, i int) error
}

// always is the workload whose passes are all alike.
func (l load) always(context.Context, time.Duration) (load, error) { return l, nil }

// A sample is what one pass measured.
type sample struct {
	operations int
	rate       float64 // per second
	p50, p99   time.Duration
}

// finish runs the load to its limit, to fill a store.
func (l load) finish(ctx context.Context) error {
	_, err := l.run(ctx, time.Hour)
	return err
}

// run has each client start operations back to back until the time is up. None
// is cut short, so the sample's count is exactly what the server delivered.
func (l load) run(ctx context.Context, duration time.Duration) (sample, error) {
	// The clients share the machine with the server, and get half of it.
	runtime.GC()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(1, runtime.NumCPU()/2)))

	var next atomic.Int64
	latencies := make([][]time.Duration, l.clients)
	clients, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for client := range l.clients {
		clients.Go(func() error {
			c := newConn(l.to)
			defer c.close()
			for now := time.Now(); ctx.Err() == nil; {
				i := int(next.Add(1) - 1)
				if i >= l.limit {
					return nil
				}
				if err := l.operation(c, i); err != nil {
					return err
				}
				sent := now
				now = time.Now()
				latencies[client] = append(latencies[client], now.Sub(sent))
				if now.Sub(began) >= duration {
					return nil
				}
			}
			return ctx.Err()
		})
	}
	if err := clients.Wait(); err != nil {
		return sample{}, err
	}
	elapsed := time.Since(began)
	all := slices.Concat(latencies...)
	slices.Sort(all)
	n := len(all)
	return sample{operations: n, rate: float64(n) / elapsed.Seconds(), p50: all[n/2], p99: all[n*99/100]}, nil
}
