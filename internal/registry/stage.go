package registry

import (
	"context"
	"crypto"
	_ "crypto/md5"  //nolint:gosec // Maven's checksum files; nothing trusts it.
	_ "crypto/sha1" //nolint:gosec // npm's and Maven's checksums; nothing trusts it.
	_ "crypto/sha256"
	_ "crypto/sha512"
	"encoding/hex"
	"hash"
	"io"
	"sync"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/httpx"
)

const chunkSize = 256 << 10

// AllHashes asks [Writer.Stage] for every one of the [Digests].
var AllHashes = []crypto.Hash{crypto.MD5, crypto.SHA1, crypto.SHA512}

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// Staged is bytes that are durable in the store, and that no file names yet.
type Staged struct {
	Size    int64
	Digests Digests

	key string
	// adopted means that a blob row names the key, or may.
	adopted bool
}

// Stage stores what a client sends, and computes its SHA-256 and the other
// digests asked for. It fails as [httpx.Limit.Reader] does. [Writer.Close]
// discards the bytes unless a [Change] has put them in a file.
func (w *Writer) Stage(ctx context.Context, body io.Reader, limit httpx.Limit, also ...crypto.Hash) (*Staged, error) {
	return w.stageAll(ctx, limit.Reader(w.metered(ctx, body, 0)), also...)
}

func (w *Writer) stageAll(ctx context.Context, body io.Reader, also ...crypto.Hash) (*Staged, error) {
	stream := newDigester(body, also)
	return w.stage(ctx, stream, func(_ string, sink io.Writer) error {
		_, err := stream.WriteTo(sink)
		return err
	})
}

// stage stores an object under a new key. copyStream writes all of stream to
// it, and may still refuse it then.
func (w *Writer) stage(ctx context.Context, stream *digester, copyStream func(key string, sink io.Writer) error) (*Staged, error) {
	staged := &Staged{key: blob.NewKey()}
	err := w.reg.blobs.Put(ctx, staged.key, writerTo(func(sink io.Writer) (int64, error) {
		err := copyStream(staged.key, sink)
		return stream.size, err
	}))
	if err != nil {
		return nil, err
	}
	staged.Size, staged.Digests = stream.size, stream.digests()
	w.staged = append(w.staged, staged)
	return staged, nil
}

type writerTo func(io.Writer) (int64, error)

func (f writerTo) WriteTo(sink io.Writer) (int64, error) { return f(sink) }

// digester copies a stream while it hashes it.
type digester struct {
	source io.Reader
	hashes map[crypto.Hash]hash.Hash
	size   int64
	// eager passes on each read at once, for those who follow the copy.
	eager bool
}

func newDigester(source io.Reader, also []crypto.Hash) *digester {
	d := &digester{source: source, hashes: map[crypto.Hash]hash.Hash{crypto.SHA256: crypto.SHA256.New()}}
	for _, algorithm := range also {
		d.hashes[algorithm] = algorithm.New()
	}
	return d
}

// WriteTo hashes each chunk on other processors while it writes that chunk and
// reads the next. The last one, which for most files is the only one, has
// nothing to overlap with.
func (d *digester) WriteTo(sink io.Writer) (int64, error) {
	var hashing sync.WaitGroup
	var buffers [2]*[chunkSize]byte
	for i := range buffers {
		buffers[i], _ = chunks.Get().(*[chunkSize]byte)
	}
	defer func() {
		hashing.Wait()
		chunks.Put(buffers[0])
		chunks.Put(buffers[1])
	}()

	for turn := 0; ; turn ^= 1 {
		chunk, last, err := d.readChunk(buffers[turn][:])
		if err != nil {
			return d.size, err
		}
		hashing.Wait()
		for _, h := range d.hashes {
			if last {
				h.Write(chunk)
			} else {
				hashing.Go(func() { h.Write(chunk) })
			}
		}
		n, err := sink.Write(chunk)
		if d.size += int64(n); err != nil || last {
			return d.size, err
		}
	}
}

// readChunk differs from [io.ReadFull] in telling the end of a stream from its breaking off.
func (d *digester) readChunk(buffer []byte) (chunk []byte, last bool, err error) {
	filled := 0
	for filled < len(buffer) && err == nil && (filled == 0 || !d.eager) {
		var n int
		n, err = d.source.Read(buffer[filled:])
		filled += n
	}
	if err == io.EOF {
		return buffer[:filled], true, nil
	}
	return buffer[:filled], false, err
}

func (d *digester) digests() Digests {
	sum := func(algorithm crypto.Hash) string {
		if h := d.hashes[algorithm]; h != nil {
			return hex.EncodeToString(h.Sum(nil))
		}
		return ""
	}
	return Digests{sum(crypto.MD5), sum(crypto.SHA1), sum(crypto.SHA256), sum(crypto.SHA512)}
}
