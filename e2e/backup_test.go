package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// commandAt is a larder command that calls a node as its administrator.
func commandAt(t *testing.T, node *rig.Larder, args ...string) rig.Command {
	t.Helper()
	binary, err := rig.Binary()
	require.NoError(t, err)
	return rig.Command{Path: binary, Args: args, Env: []string{"LARDER_URL=" + node.URL, "LARDER_TOKEN=" + node.Token, "HOME=" + t.TempDir()}}
}

func jarPath(artifact string, version int64) string {
	return fmt.Sprintf("/main/maven/maven/com/acme/%s/%d/%[1]s-%[2]d.jar", artifact, version)
}

// putJar stores a file whose content is its path.
func putJar(t *testing.T, node *rig.Larder, artifact string, version int64) error {
	_, err := node.Do(t.Context(), http.MethodPut, jarPath(artifact, version), strings.NewReader(jarPath(artifact, version)))
	return err
}

func TestABackupUnderLoadHoldsAllThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	node := testenv.Larder(t, "", "--trash-retention=0s", "--gc-grace=0s", "--gc-interval=0")
	var (
		load         sync.WaitGroup
		done         atomic.Bool
		acknowledged atomic.Int64
	)
	stopLoad := func() { done.Store(true); load.Wait() }
	defer stopLoad()
	// Without any grace, collection may take an upload that is under way, which is then refused.
	load.Go(func() {
		for !done.Load() {
			if putJar(t, node, "kept", acknowledged.Load()) == nil {
				acknowledged.Add(1)
			}
		}
	})
	load.Go(func() {
		for version := int64(0); !done.Load(); version++ {
			if putJar(t, node, "churn", version) == nil {
				assert.NoError(t, node.API(ctx, http.MethodDelete, "/namespaces/main/repositories/maven/packages?package=com.acme:churn", nil, nil))
				assert.NoError(t, node.API(ctx, http.MethodPost, "/admin/gc", nil, nil))
			}
		}
	})

	backup, before := filepath.Join(t.TempDir(), "backup"), int64(0)
	var output string
	for range 3 {
		require.Eventually(t, func() bool { return acknowledged.Load() > before+20 }, time.Minute, time.Millisecond)
		before = acknowledged.Load()
		output = succeed(t, commandAt(t, node, "backup", "--data", node.Data, "--to", backup))
	}
	assert.NotContains(t, output, "; 0 were there already")
	stopLoad()

	restored := testenv.NewLarder(t)
	succeed(t, commandAt(t, node, "restore", "--from", backup, "--data", restored.Data))
	require.NoError(t, restored.Start(ctx))
	assert.Contains(t, succeed(t, commandAt(t, restored, "verify")), "are whole")
	for version := range before {
		content, err := restored.Get(ctx, jarPath("kept", version))
		require.NoError(t, err)
		require.Equal(t, jarPath("kept", version), string(content))
	}
	succeed(t, commandAt(t, restored, "admin", "gc"))
	assert.Contains(t, succeed(t, commandAt(t, restored, "admin", "reconcile", "--json")), `"drift": []`)
	keys := map[string]bool{}
	for _, data := range []string{node.Data, restored.Data} {
		key, err := os.ReadFile(filepath.Join(data, "secret-key"))
		require.NoError(t, err)
		keys[string(key)] = true
	}
	assert.Len(t, keys, 1)

	restored.Kill()
	stranger := testenv.Larder(t, "")
	for refusal, args := range map[string][]string{
		"already holds a database":   {"restore", "--from", backup, "--data", restored.Data},
		"neither empty nor a backup": {"backup", "--data", backup, "--to", restored.Data},
		"another installation":       {"backup", "--data", stranger.Data, "--to", backup},
	} {
		assert.Contains(t, fail(t, commandAt(t, node, args...)), refusal)
	}
}

func TestTheStorageCommands(t *testing.T) {
	t.Parallel()
	node := testenv.Larder(t, "", "--gc-grace=0s", "--gc-interval=0")
	larder := func(line string) string { return succeed(t, commandAt(t, node, strings.Fields(line)...)) }
	for version := range int64(3) {
		require.NoError(t, putJar(t, node, "lib", version))
	}
	larder("repositories update main/maven --keep-last 1 --keep-matching 1,x")
	assert.Contains(t, larder("retention main/maven --dry-run"), "1 versions would go")
	larder("retention")
	assert.Contains(t, larder("audit main/maven --action version.delete"), "(retention)")
	larder("packages delete main/maven com.acme:lib")
	assert.Equal(t, 3, strings.Count(larder("trash main/maven"), "com.acme:lib"))
	assert.Contains(t, larder("packages restore main/maven com.acme:lib"), "1, 2")
	larder("trash empty main/maven")

	objects := func() []string {
		paths, err := filepath.Glob(filepath.Join(node.Data, "blobs", "2*", "*", "*"))
		require.NoError(t, err)
		return paths
	}
	release, err := datadir.Dir(node.Data).HoldObjects()
	require.NoError(t, err)
	assert.Contains(t, larder("admin gc"), "held by backup")
	assert.Len(t, objects(), 3)
	require.NoError(t, release())
	larder("admin gc")
	require.Len(t, objects(), 2)

	require.NoError(t, os.Remove(objects()[0]))
	assert.Contains(t, fail(t, commandAt(t, node, "verify")), "com.acme:lib")
	assert.Contains(t, fail(t, commandAt(t, node, "backup", "--data", node.Data, "--to", t.TempDir())), "1 damaged")
}

func TestABackupDestroysNothingByMistake(t *testing.T) {
	t.Parallel()
	node, old, nightly := testenv.Larder(t, ""), t.TempDir(), t.TempDir()
	backup := func(data, to string) rig.Command { return commandAt(t, node, "backup", "--data", data, "--to", to) }
	require.NoError(t, putJar(t, node, "lib", 1))
	succeed(t, backup(node.Data, old))
	require.NoError(t, putJar(t, node, "lib", 2))
	succeed(t, backup(node.Data, nightly))

	rolledBack := testenv.NewLarder(t)
	succeed(t, commandAt(t, node, "restore", "--from", old, "--data", rolledBack.Data))
	require.NoError(t, rolledBack.Start(t.Context()))
	assert.Contains(t, fail(t, backup(rolledBack.Data, nightly)), "holds changes")
	succeed(t, backup(rolledBack.Data, old))

	clustered := testenv.Larder(t, testenv.Postgres(t))
	require.NoError(t, clustered.Stop())
	require.NoError(t, os.RemoveAll(filepath.Join(clustered.Data, "blobs")))
	require.NoError(t, datadir.Dir(clustered.Data).Write(datadir.SecretKey, strings.Repeat("ab", 32)))
	assert.Contains(t, fail(t, commandAt(t, node, "restore", "--from", old, "--data", clustered.Data)), "secret key")

	require.NoError(t, node.Stop())
	node.Flags = append(node.Flags, "--storage-url=file://"+filepath.Join(node.Data, "blobs"))
	require.NoError(t, node.Start(t.Context()))
	assert.Contains(t, fail(t, backup(node.Data, nightly)), "not the data folder of a default installation")
}
