package registry

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"sync"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/httpx"
)

// arrival is a file on its way from an upstream. Clients follow it in a local
// file, each at their own pace, so none can slow the download or the others.
type arrival struct {
	// preview and spool are set before streaming closes, which it does only for
	// a file too large to simply wait for.
	streaming chan struct{}
	preview   *File
	spool     string
	temporary *os.File

	// file is set once the flight is done.
	file *File

	mu      sync.Mutex
	written int64
	grew    chan struct{}
}

func newArrival() *arrival {
	return &arrival{streaming: make(chan struct{}), grew: make(chan struct{})}
}

// tap returns a writer to the object that also feeds the followers. An object on
// a disk is its own spool.
func (a *arrival) tap(blobs blob.Store, key string, object io.Writer, folder string) (_ io.Writer, err error) {
	if size := a.preview.Size; size >= 0 && size <= maxSmallFile {
		return object, nil
	}
	if disk, local := blobs.(*blob.Disk); local {
		a.spool = disk.Path(key)
		return io.MultiWriter(object, a), nil
	}
	if a.temporary, err = os.CreateTemp(folder, "fill-"); err != nil {
		return nil, err
	}
	a.spool = a.temporary.Name()
	return io.MultiWriter(a.temporary, a, object), nil
}

func (a *arrival) release() {
	if a.temporary != nil {
		_ = errors.Join(a.temporary.Close(), os.Remove(a.spool)) // The next start empties the folder.
	}
}

// Write notes bytes that the spool now has.
func (a *arrival) Write(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.written += int64(len(p))
	close(a.grew)
	a.grew = make(chan struct{})
	select {
	case <-a.streaming:
	default:
		if max(a.written, a.preview.Size) > maxSmallFile {
			close(a.streaming)
		}
	}
	return len(p), nil
}

func (a *arrival) progress() (written int64, grew <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.written, a.grew
}

// errArrived says that a file cannot be followed, and is to be served once it is stored.
var errArrived = errors.New("the file is served from the store")

// follow answers with a file while it arrives. The last byte is held back until
// the file is verified and stored, so no client can take a bad one for whole.
func follow(w http.ResponseWriter, r *http.Request, f *File) (whole bool, _ error) {
	if hasConditions(r) {
		return false, errArrived
	}
	spool, err := os.Open(f.arrival.state.spool)
	if errors.Is(err, fs.ErrNotExist) {
		return false, errArrived
	} else if err != nil {
		return false, err
	}
	defer spool.Close()

	header := w.Header()
	f.entity.describe(header)
	delete(header, "Etag")
	if f.Size >= 0 {
		header["Content-Length"] = f.entity.length
	}
	w.WriteHeader(http.StatusOK)
	if r.Method == http.MethodHead {
		return false, nil
	}
	if err := relay(w, r, spool, f.arrival); err != nil {
		httpx.Abort(w, err)
	}
	return true, nil
}

func relay(w http.ResponseWriter, r *http.Request, spool io.Reader, fill *flight[*arrival]) error {
	var sent int64
	sendUpTo := func(end int64) error {
		n, err := io.CopyN(w, spool, end-sent)
		sent += n
		return errors.Join(err, http.NewResponseController(w).Flush())
	}
	for {
		written, grew := fill.state.progress()
		if err := sendUpTo(max(sent, written-1)); err != nil {
			return err
		}
		select {
		case <-grew:
		case <-r.Context().Done():
			return r.Context().Err()
		case <-fill.done:
			if fill.err != nil {
				return fill.err
			}
			return sendUpTo(fill.state.file.Size)
		}
	}
}
