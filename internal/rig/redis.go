package rig

import (
	"context"
	"errors"
	"net"
	"os"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// Redis is a Redis or Valkey server that keeps its data only when told to SAVE.
type Redis struct {
	*Process

	Addr *net.TCPAddr
	// Client talks to it directly.
	Client  *redis.Client
	command Command
}

// StartRedis starts the program "redis-server" or "valkey-server", with further arguments.
func StartRedis(ctx context.Context, program string, args ...string) (*Redis, error) {
	path, err := Tool(program)
	if err != nil {
		return nil, err
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "larder-redis-")
	if err != nil {
		return nil, err
	}
	r := &Redis{
		Addr: addr, Client: redis.NewClient(&redis.Options{Addr: addr.String()}),
		command: Command{Path: path, Dir: dir, Args: append([]string{"--bind", addr.IP.String(), "--port", strconv.Itoa(addr.Port), "--save", ""}, args...)},
	}
	if err := r.Start(ctx); err != nil {
		return nil, errors.Join(err, r.Client.Close(), os.RemoveAll(dir))
	}
	return r, nil
}

// Start brings a killed server back on its address, with what it last saved.
func (r *Redis) Start(ctx context.Context) error {
	process, err := r.command.Serve(ctx, func(ctx context.Context) error {
		// The client would back off from a port that is not open yet.
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.Addr.String())
		if err != nil {
			return err
		}
		return errors.Join(conn.Close(), r.Client.Ping(ctx).Err())
	})
	if err == nil {
		r.Process = process
	}
	return err
}

// URL is the server's address for --redis-url.
func (r *Redis) URL() string { return "redis://" + r.Addr.String() }

// Close ends the server and removes its data.
func (r *Redis) Close() error {
	r.Kill()
	return errors.Join(r.Client.Close(), os.RemoveAll(r.command.Dir))
}
