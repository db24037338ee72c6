package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
)

// adminToken is the same for every node, so that nodes can share a database.
var adminToken = rand.Text()

// Binary builds the program as it ships, once, and returns its path.
func Binary() (string, error) { return binary() }

var binary = sync.OnceValues(func() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	// Not a Command: the build needs the developer's own Go settings.
	output, err := exec.CommandContext(context.Background(), "make", "-C", root, "build").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("make build: %w\n%s", err, output)
	}
	return filepath.Join(root, "bin", "larder"), nil
})

// Larder is one `larder serve`. Its Client acts as the administrator. After
// Stop or Kill, Start brings it back on the same address and data.
type Larder struct {
	*Process
	Client

	Addr *net.TCPAddr
	Data string
	// Flags and Env are added to those that set the address, data and token.
	Flags, Env []string
	// Launcher, if set, is a command that ends by becoming the one in its last arguments.
	Launcher []string
}

// NewLarder describes a node without starting it. Clear its Token to have the
// server generate one.
func NewLarder(data string, flags ...string) (*Larder, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	return &Larder{
		Client: Client{URL: "http://" + addr.String(), Token: adminToken},
		Addr:   addr, Data: data, Flags: flags,
	}, nil
}

// Start starts the node and waits until it is ready.
func (l *Larder) Start(ctx context.Context) error {
	path, err := Binary()
	if err != nil {
		return err
	}
	words := slices.Concat(l.Launcher, []string{path, "serve", "--listen", l.Addr.String(), "--data", l.Data}, l.Flags)
	command := Command{Path: words[0], Args: words[1:], Env: slices.Concat(S3Env, l.Env)}
	if l.Token != "" {
		command.Env = append([]string{"LARDER_ADMIN_TOKEN=" + l.Token}, command.Env...)
	}
	process, err := command.Serve(ctx, Answers(l.URL+"/readyz"))
	if err == nil {
		l.Process = process
	}
	return err
}
