package testenv

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
)

// Redis starts a "redis-server" or "valkey-server" for this test alone, which may flush or kill it.
func Redis(t testing.TB, program string, args ...string) *rig.Redis {
	t.Helper()
	Need(t, program)
	server, err := rig.StartRedis(t.Context(), program, args...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	return server
}
