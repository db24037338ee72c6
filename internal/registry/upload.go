package registry

import (
	"bufio"
	"context"
	"crypto"
	"crypto/rand"
	"errors"
	"io"
	"strings"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

var errOvertaken = fault.OutOfRange.Errorf("another request has continued or ended this upload; ask for its status")

// Upload is a part that arrives over several requests. Each chunk is an object
// and a row, so an upload survives a restart and any node can continue it.
//
// A method fails with [fault.OutOfRange] if another request has changed the
// upload since this one resumed it.
type Upload struct {
	ID string
	// Size is how many bytes are durable.
	Size int64

	writer *Writer
	pkg    string
	chunks []*Staged // Nil until they are loaded.
}

// BeginUpload opens an upload to the named package.
func (w *Writer) BeginUpload(ctx context.Context, name string) (*Upload, error) {
	u := &Upload{ID: strings.ToLower(rand.Text()), writer: w, pkg: name}
	return u, w.reg.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		return q.InsertUpload(ctx, db.InsertUploadParams{ID: u.ID, RepositoryID: w.repo.id, Package: name, ActiveAt: db.Now()})
	})
}

// ResumeUpload finds an upload to the named package. It fails with [fault.NotFound].
func (w *Writer) ResumeUpload(ctx context.Context, name, id string) (*Upload, error) {
	size, err := w.reg.store.Read.UploadSize(ctx, db.UploadSizeParams{ID: id, RepositoryID: w.repo.id, Package: name})
	if store.IsMissing(err) {
		err = fault.NotFound.Errorf("%s has no upload %.64q in %s; it may have ended or expired", name, id, w.repo.address)
	}
	return &Upload{ID: id, Size: size, writer: w, pkg: name}, err
}

// Append adds all of body, or none of it. The limit is on the whole upload.
func (u *Upload) Append(ctx context.Context, body io.Reader, limit httpx.Limit) error {
	chunk, err := u.writer.stageAll(ctx, limit.Resume(u.writer.metered(ctx, body, u.Size), u.Size))
	if err != nil || chunk.Size == 0 {
		return err
	}
	err = u.writer.reg.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		grown := db.GrowUploadParams{ID: u.ID, OldSize: u.Size, NewSize: u.Size + chunk.Size, ActiveAt: db.Now()}
		if err := unlessOvertaken(q.GrowUpload(ctx, grown)); err != nil {
			return err
		}
		if err := claim(ctx, q, chunk.key); err != nil {
			return err
		}
		return q.InsertUploadChunk(ctx, db.InsertUploadChunkParams{
			UploadID: u.ID, FirstByte: u.Size, SizeBytes: chunk.Size, SHA256: chunk.Digests.SHA256, ObjectKey: chunk.key,
		})
	})
	chunk.adopted = err == nil || errors.Is(err, store.ErrUncertain)
	if err == nil {
		u.Size, u.chunks = u.Size+chunk.Size, nil
	}
	return err
}

// Stage is [Writer.Stage] for the upload's bytes followed by rest. Clients
// mostly send a single chunk, which is then not copied, and is read again only
// for a digest other than SHA-256.
func (u *Upload) Stage(ctx context.Context, rest io.Reader, limit httpx.Limit, also ...crypto.Hash) (*Staged, error) {
	if err := u.loadChunks(ctx); err != nil {
		return nil, err
	}
	stored := &chunkReader{
		chunks: u.chunks,
		open:   func(chunk *Staged) (io.ReadCloser, error) { return u.writer.reg.openWhole(ctx, chunk.key, chunk.Size) },
	}
	defer stored.close()
	tail := bufio.NewReaderSize(limit.Resume(rest, u.Size), 16)
	if _, err := tail.Peek(1); err == nil || err == io.EOF && len(u.chunks) != 1 {
		return u.writer.Stage(ctx, io.MultiReader(stored, tail), limit, also...)
	} else if err != io.EOF {
		return nil, err
	}

	only := u.chunks[0]
	if len(also) == 0 {
		return only, stored.advance() // Opening it shows that it is still whole.
	}
	stream := newDigester(stored, also)
	_, err := stream.WriteTo(io.Discard)
	only.Digests = stream.digests()
	return only, err
}

// Finish ends the upload, and makes what [Upload.Stage] returned a part of its package.
func (u *Upload) Finish(ctx context.Context, path string, content *Staged) error {
	return u.release(u.writer.Change(ctx, u.pkg, func(ctx context.Context, c *Change) error {
		if err := u.delete(ctx, c.q); err != nil {
			return err
		}
		return c.PutPart(ctx, path, content)
	}))
}

// Cancel ends the upload and drops its bytes.
func (u *Upload) Cancel(ctx context.Context) error {
	if err := u.loadChunks(ctx); err != nil {
		return err
	}
	return u.release(u.writer.reg.store.Write(ctx, u.delete))
}

func (u *Upload) delete(ctx context.Context, q *db.Queries) error {
	return unlessOvertaken(q.DeleteUpload(ctx, db.DeleteUploadParams{ID: u.ID, SizeBytes: u.Size}))
}

// release leaves the chunks to [Writer.Close], once their rows are surely gone.
func (u *Upload) release(deletion error) error {
	if deletion == nil {
		u.writer.staged = append(u.writer.staged, u.chunks...)
	}
	return deletion
}

func unlessOvertaken(rows int64, err error) error {
	if err == nil && rows == 0 {
		return errOvertaken
	}
	return err
}

func (u *Upload) loadChunks(ctx context.Context) error {
	if u.chunks != nil || u.Size == 0 {
		return nil
	}
	rows, err := u.writer.reg.store.Read.UploadChunks(ctx, db.UploadChunksParams{UploadID: u.ID, Before: u.Size})
	for _, row := range rows {
		u.chunks = append(u.chunks, &Staged{Size: row.SizeBytes, Digests: Digests{SHA256: row.SHA256}, key: row.ObjectKey})
	}
	return unlessOvertaken(int64(len(rows)), err)
}

// chunkReader reads stored chunks as one stream, with one open at a time.
type chunkReader struct {
	chunks  []*Staged
	open    func(*Staged) (io.ReadCloser, error)
	current io.ReadCloser
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if r.current == nil {
		if err := r.advance(); err != nil {
			return 0, err
		}
	}
	n, err := r.current.Read(p)
	if err == io.EOF {
		r.close()
		return n, nil
	}
	return n, unreadableChunk(err)
}

func (r *chunkReader) advance() error {
	if len(r.chunks) == 0 {
		return io.EOF
	}
	object, err := r.open(r.chunks[0])
	if err == nil {
		r.current, r.chunks = object, r.chunks[1:]
	}
	return unreadableChunk(err)
}

func (r *chunkReader) close() {
	if r.current != nil {
		_ = r.current.Close() // It was only read.
		r.current = nil
	}
}

// unreadableChunk keeps the server's failure from being taken for the client's.
func unreadableChunk(err error) error {
	if err == nil {
		return nil
	}
	return fault.Of(err).Kind.Because(err, "an earlier chunk of the upload cannot be read; begin it again")
}
