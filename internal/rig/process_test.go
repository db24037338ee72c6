package rig_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
)

func shell(script string) rig.Command {
	return rig.Command{Path: "/bin/sh", Args: []string{"-c", script}}
}

func TestAServerThatDiesReportsItsLastWords(t *testing.T) {
	t.Parallel()
	_, err := shell("echo no such folder >&2; exit 3").Serve(t.Context(), func(context.Context) error {
		return errors.New("not yet")
	})
	require.ErrorContains(t, err, "exit status 3")
	require.ErrorContains(t, err, "no such folder")
}

func TestAProgramInheritsNoSettings(t *testing.T) {
	t.Setenv("npm_config_registry", "http://127.0.0.1:1")
	command := shell("echo [$npm_config_registry] [$GIVEN]")
	command.Env = []string{"GIVEN=yes"}
	output, err := command.Run(t.Context())
	require.NoError(t, err)
	require.Equal(t, "[] [yes]", strings.TrimSpace(output))
}

func TestRunEndsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := shell("sleep 600").Run(ctx)
	require.ErrorContains(t, err, "killed")
}

func TestNoAddressIsGivenTwice(t *testing.T) {
	t.Parallel()
	var given sync.Map
	var callers sync.WaitGroup
	for range 500 { // enough for chance alone to repeat one
		callers.Go(func() {
			addr, err := rig.FreeAddr()
			if assert.NoError(t, err) {
				_, again := given.LoadOrStore(addr.Port, true)
				assert.False(t, again, addr)
			}
		})
	}
	callers.Wait()
}
