package backup_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/backup"
	"github.com/larder-registry/larder/internal/datadir"
)

func TestABackupHoldsOnlyTheSecretsThatFitItsDatabase(t *testing.T) {
	t.Parallel()
	data, to := datadir.Dir(t.TempDir()), datadir.Dir(t.TempDir())
	backUpAfter := func(flags ...string) backup.Report {
		apptest.Start(t, "", append(flags, "--data="+string(data))...).Stop()
		report, err := backup.Make(t.Context(), data, to, io.Discard)
		require.NoError(t, err)
		return report
	}
	assert.False(t, backUpAfter("--admin-token=").LacksSecretKey)
	require.FileExists(t, to.Path(datadir.AdminToken))
	require.FileExists(t, to.Path(datadir.SecretKey))

	assert.True(t, backUpAfter("--replace-secret-key", "--secret-key="+strings.Repeat("ab", 32)).LacksSecretKey)
	assert.NoFileExists(t, to.Path(datadir.SecretKey))
	assert.NoFileExists(t, to.Path(datadir.AdminToken), "a chosen token has replaced it")

	require.NoError(t, data.Remove(datadir.SecretKey))
	assert.False(t, backUpAfter("--replace-secret-key").LacksSecretKey)
	restored := datadir.Dir(t.TempDir())
	_, err := backup.Restore(t.Context(), to, restored, io.Discard)
	require.NoError(t, err)
	apptest.Start(t, "", "--data="+string(restored)).PublishNPM("a", "1.0.0")
}
