package rig

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Cluster is three nodes behind a [Balancer], through which its Client acts as
// the administrator.
type Cluster struct {
	Client

	Nodes    []*Larder
	balancer *Balancer
	dir      string
}

// StartCluster starts the nodes together, with flags that name their database
// and store. The balancer listens at addr, or anywhere if that is nil.
func StartCluster(ctx context.Context, addr *net.TCPAddr, flags ...string) (_ *Cluster, err error) {
	c := &Cluster{}
	if c.dir, err = os.MkdirTemp("", "larder-cluster-"); err != nil {
		return nil, err
	}
	if err := c.start(ctx, addr, slices.Concat([]string{"--secret-key", strings.Repeat("5a", 32)}, flags)); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, addr *net.TCPAddr, flags []string) (err error) {
	if addr == nil {
		addr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
	}
	var servers []*net.TCPAddr
	for i := range 3 {
		node, err := NewLarder(filepath.Join(c.dir, strconv.Itoa(i)), flags...)
		if err != nil {
			return err
		}
		c.Nodes, servers = append(c.Nodes, node), append(servers, node.Addr)
	}
	if c.balancer, err = StartBalancer(addr, servers...); err != nil {
		return err
	}
	c.Client = Client{URL: c.balancer.URL, Token: adminToken}
	var starts errgroup.Group
	for _, node := range c.Nodes {
		starts.Go(func() error { return node.Start(ctx) })
	}
	return starts.Wait()
}

// Close ends the nodes and the balancer.
func (c *Cluster) Close() (err error) {
	if c.balancer != nil {
		err = c.balancer.Close()
	}
	for _, node := range c.Nodes {
		if node.Process != nil {
			node.Kill()
		}
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}
