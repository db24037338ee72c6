package upstream

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAChallengeGivesItsOwnRealmAndService(f *testing.F) {
	f.Add("registry", "a token is needed", uint8(0))
	f.Add(`a "b"`, `realm="https://other.test", service=x`, uint8(1))
	f.Add(`\`, `Bearer realm=https://other.test`, uint8(6))
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, service, remark string, spelling uint8) {
		base := &url.URL{Scheme: "https", Host: "registry.test"}
		challenged := func(header string) *url.URL {
			s := &signIn{base: base}
			s.takeChallenge(&http.Response{StatusCode: http.StatusUnauthorized, Request: &http.Request{URL: base}, Header: http.Header{"Www-Authenticate": {header}}})
			return s.realm.Load()
		}
		challenged(remark)
		if strings.ContainsAny(service+remark, "\r\n") {
			return
		}

		equals, other := []string{"=", " = "}[spelling&1], `Basic realm="`+quoted.Replace(remark)+`"`
		header := `bearer Realm` + equals + `"https://auth.test/token", service` + equals + `"` + quoted.Replace(service) + `",error_description="` + quoted.Replace(remark) + `"`
		if spelling&2 != 0 {
			header = other + ", " + header
		}
		if spelling&4 != 0 {
			header += ", " + other
		}
		realm := challenged(header)
		require.NotNil(t, realm, header)
		require.Equal(t, "auth.test/token", realm.Host+realm.Path, header)
		require.Equal(t, service, realm.Query().Get("service"), header)
	})
}
