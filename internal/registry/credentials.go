package registry

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/upstream"
)

const maxCredential = 16 << 10

// takeCredentials moves the typed credentials out of the settings and onto kept.
func (s *RemoteSettings) takeCredentials(kept upstream.Credentials) (_ upstream.Credentials, err error) {
	typed := func(text *string) bool { return text != nil && auth.CleanSecret(*text) != "" }
	switch {
	case typed(s.Password) && typed(s.Token):
		return kept, fault.Invalid.Errorf("give remote.password or remote.token, not both")
	case typed(s.Password):
		kept.Token = ""
	case typed(s.Token):
		kept.Password = ""
	}
	for field, text := range map[*string]*string{&kept.Username: s.Username, &kept.Password: s.Password, &kept.Token: s.Token} {
		if text != nil {
			if *field, err = names.Line("a credential", auth.CleanSecret(*text), maxCredential); err != nil {
				return kept, err
			}
		}
	}
	if kept.Password == "" && kept.Token == "" && !typed(s.Username) {
		kept = upstream.Credentials{}
	}
	s.Username, s.Password, s.Token, s.HasCredentials = nil, nil, nil, kept != upstream.Credentials{}
	return kept, nil
}

// vault encrypts credentials, and binds them to the address that they are for.
type vault struct{ cipher.AEAD }

func newVault(key []byte) (vault, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return vault{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return vault{aead}, err
}

func (v vault) seal(address string, credentials upstream.Credentials) ([]byte, error) {
	if credentials == (upstream.Credentials{}) {
		return nil, nil
	}
	text, err := json.Marshal(credentials)
	return v.Seal(nil, nil, text, []byte(address)), err
}

func (v vault) open(address string, sealed []byte) (credentials upstream.Credentials, _ error) {
	if len(sealed) == 0 {
		return credentials, nil
	}
	text, err := v.Open(nil, nil, sealed, []byte(address))
	if err != nil {
		return credentials, errors.New("the upstream's credentials were stored under another secret key; set them again")
	}
	return credentials, json.Unmarshal(text, &credentials)
}
