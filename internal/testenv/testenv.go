// Package testenv hands tests the real programs that package rig runs, and
// cleans up after them.
package testenv

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
)

var shared struct {
	sync.Mutex
	inMain  bool
	servers []io.Closer
}

// Main runs a package's tests and then stops the servers that they shared:
//
//	func TestMain(m *testing.M) { testenv.Main(m) }
func Main(m *testing.M) {
	shared.inMain = true
	confineAWS()
	code := m.Run()
	for _, server := range slices.Backward(shared.servers) {
		if err := server.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "stop a shared server:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// Shared returns a getter for one server that all tests of a binary use. The
// first call starts it, and Main closes it.
func Shared[S io.Closer](start func(context.Context) (S, error)) func(testing.TB) S {
	once := sync.OnceValues(func() (S, error) {
		server, err := start(context.Background())
		if err == nil {
			shared.Lock()
			defer shared.Unlock()
			shared.servers = append(shared.servers, server)
		}
		return server, err
	})
	return func(t testing.TB) S {
		t.Helper()
		require.True(t, shared.inMain, "a shared server needs: func TestMain(m *testing.M) { testenv.Main(m) }")
		server, err := once()
		require.NoError(t, err)
		return server
	}
}

// Need returns the path of a tool. Without the tool it calls Skip.
func Need(t testing.TB, tool string) string {
	t.Helper()
	path, err := rig.Tool(tool)
	if err != nil {
		Skip(t, err.Error())
	}
	return path
}

// Skip skips a test that cannot run here, or under CI=true fails it.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s cannot run, and CI skips nothing: %s", t.Name(), reason)
	}
	t.Skipf("%s cannot run: %s", t.Name(), reason)
}
