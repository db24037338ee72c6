package installation

import (
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

const secretKeyBytes = 32

var errOtherSecretKey = errors.New("this node does not have the secret key that the database was set up with: " +
	"every node needs the same --secret-key, which a node that was given none keeps in the file secret-key of its data folder. " +
	"If that key is lost, start once with --replace-secret-key")

// SecretKey is the installation's one secret. Each use derives a key of its own.
type SecretKey []byte

// ReadSecretKey returns the given key, or else the data folder's, or else nil.
func ReadSecretKey(given string, dir datadir.Dir) (SecretKey, error) {
	origin := "--secret-key"
	if given == "" {
		origin = dir.Path(datadir.SecretKey)
		var err error
		if given, err = dir.Read(datadir.SecretKey); err != nil || given == "" {
			return nil, err
		}
	}
	key, err := hex.DecodeString(given)
	if err != nil || len(key) != secretKeyBytes {
		return nil, fmt.Errorf("%s must be 64 hex digits, as `openssl rand -hex 32` prints them", origin)
	}
	return key, nil
}

// AgreeOnSecretKey fails unless key is the installation's. The first node's
// key becomes that, and is generated if it is nil.
func AgreeOnSecretKey(ctx context.Context, database *store.Store, key SecretKey, replace bool, dir datadir.Dir) (SecretKey, error) {
	err := database.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		instance, err := q.LockInstance(ctx)
		switch {
		case err != nil, key != nil && instance.KeyFingerprint == key.fingerprint():
			return err
		case instance.KeyFingerprint != "" && !replace:
			return errOtherSecretKey
		case key == nil:
			key = make(SecretKey, secretKeyBytes)
			rand.Read(key)
			if err := dir.Write(datadir.SecretKey, hex.EncodeToString(key)); err != nil {
				return err
			}
		}
		return q.SetKeyFingerprint(ctx, key.fingerprint())
	})
	return key, err
}

// IsSecretKey reports whether text spells the key of which a database has the fingerprint.
func IsSecretKey(text, fingerprint string) bool {
	key, err := hex.DecodeString(text)
	return err == nil && len(key) == secretKeyBytes && SecretKey(key).fingerprint() == fingerprint
}

func (k SecretKey) fingerprint() string { return hex.EncodeToString(k.Derive("fingerprint")) }

// Derive returns the key for one use.
func (k SecretKey) Derive(purpose string) []byte {
	key, _ := hkdf.Expand(sha256.New, k, purpose, secretKeyBytes) // Fails only for a far longer key.
	return key
}
