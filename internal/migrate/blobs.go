package migrate

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/progress"
)

const copiers = 8

func (m *Migration) copyBlobs(ctx context.Context) error {
	var objects, bytes int64
	var newest string
	for object, err := range m.OldBlobs.List(ctx, "", "") {
		if err != nil {
			return err
		}
		objects, bytes = objects+1, bytes+object.Size
		if _, isBlob := blob.MadeAt(object.Key); isBlob {
			newest = object.Key
		}
	}
	for object, err := range m.NewBlobs.List(ctx, "", newest) {
		if err != nil {
			return err
		}
		if _, isBlob := blob.MadeAt(object.Key); isBlob {
			return fmt.Errorf("the new store holds %s, which is newer than all of the source: a server may be using it. "+
				"Give --storage-url an empty prefix", object.Key)
		}
	}
	if _, err := m.NewBlobs.AbortPuts(ctx, time.Now()); err != nil { // Those of an earlier run.
		return err
	}

	bar := progress.Start(m.Progress, "Copying and verifying blobs", bytes, progress.Bytes)
	written, err := m.copyAll(ctx, bar)
	bar.Finish()
	if err == nil {
		fmt.Fprintf(m.Progress, "Of %d objects, %d were there already.\n", objects, objects-written)
	}
	return err
}

func (m *Migration) copyAll(ctx context.Context, bar *progress.Bar) (int64, error) {
	var written atomic.Int64
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(copiers)
	for object, err := range m.OldBlobs.List(ctx, "", "") {
		copies.Go(func() error {
			if err != nil {
				return err
			}
			wrote, err := m.copyObject(ctx, object.Key, bar)
			if err != nil {
				return fmt.Errorf("copy %s: %w", object.Key, err)
			}
			if wrote {
				written.Add(1)
			}
			return nil
		})
		if ctx.Err() != nil {
			copies.Go(ctx.Err) // An interrupt between two objects must not pass for the end.
			break
		}
	}
	err := copies.Wait()
	return written.Load(), err
}

// copyObject returns once the new store has been seen to give the old one's bytes.
func (m *Migration) copyObject(ctx context.Context, key string, bar *progress.Bar) (wrote bool, _ error) {
	found, err := digest(ctx, m.NewBlobs, key, io.Discard)
	if err == nil {
		want, err := digest(ctx, m.OldBlobs, key, bar)
		if err != nil || found == want {
			return false, err
		}
		if err := m.NewBlobs.Delete(ctx, key); err != nil { // An interrupted run left a part of it.
			return false, err
		}
		return true, m.put(ctx, key, io.Discard)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	return true, m.put(ctx, key, bar)
}

func (m *Migration) put(ctx context.Context, key string, watcher io.Writer) error {
	object, _, err := m.OldBlobs.Open(ctx, key)
	if err != nil {
		return err
	}
	defer object.Close()
	sent := sha256.New()
	if err := m.NewBlobs.Put(ctx, key, bufio.NewReaderSize(io.TeeReader(object, io.MultiWriter(sent, watcher)), 64<<10)); err != nil {
		return err
	}
	stored, err := digest(ctx, m.NewBlobs, key, io.Discard)
	if err == nil && stored != string(sent.Sum(nil)) {
		return errors.New("the new store gives back other bytes than it was sent")
	}
	return err
}

func digest(ctx context.Context, blobs blob.Store, key string, watcher io.Writer) (string, error) {
	object, _, err := blobs.Open(ctx, key)
	if err != nil {
		return "", err
	}
	defer object.Close()
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(hash, watcher), object)
	return string(hash.Sum(nil)), err
}
