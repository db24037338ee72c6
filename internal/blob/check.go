package blob

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

var (
	// ErrDamaged marks an object that is known to be missing, or not what was stored.
	ErrDamaged = errors.New("stored bytes are damaged")
	// ErrGarbled is damage that only a hash shows.
	ErrGarbled = fmt.Errorf("%w: the object has another hash", ErrDamaged)
)

// Check reads a whole object, and fails with [ErrDamaged] unless it has this
// size and SHA-256. Any other error says nothing about the object.
func Check(ctx context.Context, store Store, key string, size int64, wantSHA256 string) error {
	object, stored, err := store.Open(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: the object is missing", ErrDamaged)
	} else if err != nil {
		return err
	}
	defer object.Close()
	if stored != size {
		return fmt.Errorf("%w: the object has %d bytes instead of %d", ErrDamaged, stored, size)
	}
	sum := sha256.New()
	if _, err = io.Copy(sum, object); err == nil && hex.EncodeToString(sum.Sum(nil)) != wantSHA256 {
		return ErrGarbled
	}
	return err
}
