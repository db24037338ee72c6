package bucket

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoAddressIsSignedWithCredentialsThatAreAboutToEnd(t *testing.T) {
	folder := t.TempDir()
	settings, issued := filepath.Join(folder, "config"), filepath.Join(folder, "issued")
	require.NoError(t, os.WriteFile(settings, []byte("[profile role]\ncredential_process = cat "+issued), 0o600))
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": settings, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "role",
		"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_WEB_IDENTITY_TOKEN_FILE": "", "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
	store, err := Open(t.Context(), &url.URL{Host: "bucket", RawQuery: "endpoint=https://s3.test"})
	require.NoError(t, err)
	for _, key := range []string{"ENDING", "RENEWED"} {
		require.NoError(t, os.WriteFile(issued, fmt.Appendf(nil, `{"Version":1,"AccessKeyId":%q,"SecretAccessKey":"s","Expiration":%q}`,
			key, time.Now().Add(4*time.Minute).Format(time.RFC3339)), 0o600))
		signed, err := store.Sign(t.Context(), "key", "file", 5*time.Minute)
		require.NoError(t, err)
		assert.Contains(t, signed, key)
	}
}
