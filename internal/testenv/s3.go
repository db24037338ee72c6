package testenv

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/larder-registry/larder/internal/rig"
)

var sharedS3 = Shared(rig.StartS3)

// S3Endpoint returns the URL of the S3 server that a binary's tests share.
func S3Endpoint(t testing.TB) string {
	t.Helper()
	Need(t, "weed")
	return sharedS3(t).Endpoint
}

// S3 returns the --storage-url of an empty store on that server.
func S3(t testing.TB) string {
	t.Helper()
	return rig.StorageURL(S3Endpoint(t), rand.Text())
}

// confineAWS does for nodes inside this process what the rig does for others.
func confineAWS() {
	for _, variable := range rig.S3Env {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // The names are valid.
	}
}
