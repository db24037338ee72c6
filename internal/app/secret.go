package app

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/larder-registry/larder/internal/datadir"
)

const secretKeyBytes = 32

// secretKey is the installation's one secret. Each use derives a key of its own.
type secretKey []byte

func loadSecretKey(given string, dir datadir.Dir) (secretKey, error) {
	origin := "--secret-key"
	if given == "" {
		origin = dir.Path(datadir.SecretKey)
		var err error
		if given, err = dir.Read(datadir.SecretKey); err != nil {
			return nil, err
		}
	}
	if given == "" {
		key := make(secretKey, secretKeyBytes)
		rand.Read(key)
		return key, dir.Write(datadir.SecretKey, hex.EncodeToString(key))
	}
	key, err := hex.DecodeString(given)
	if err != nil || len(key) != secretKeyBytes {
		return nil, fmt.Errorf("%s must be 64 hex digits, as `openssl rand -hex 32` prints them", origin)
	}
	return key, nil
}

func (k secretKey) derive(purpose string) []byte {
	key, _ := hkdf.Expand(sha256.New, k, purpose, secretKeyBytes) // Fails only for a far longer key.
	return key
}
