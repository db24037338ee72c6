package registry

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/larder-registry/larder/internal/accounting"
)

// delivery is how a file reached a client.
type delivery string

const (
	notDelivered delivery = "none"     // A HEAD, a 304, a part, or a transfer cut short.
	proxied      delivery = "proxy"    // All of it was written to the connection.
	redirected   delivery = "redirect" // The client was given a signed address in the store.
)

func proxiedIf(whole bool) delivery {
	if whole {
		return proxied
	}
	return notDelivered
}

// Serve answers a GET or HEAD with a file, and is the one place where
// downloads are counted. After an error nothing has been written.
func (p *Package) Serve(w http.ResponseWriter, r *http.Request, f *File) error {
	ledger := p.reg.ledger
	ledger.BeginDelivery()
	defer ledger.EndDelivery()

	f, how, err := p.deliver(w, r, f)
	switch {
	case err != nil || f.versionID == 0:
		return err
	case how != notDelivered && f.counted:
		download := accounting.Download{NamespaceID: p.repo.namespaceID, RepositoryID: f.repositoryID, VersionID: f.versionID}
		if p.repo.kind == Virtual {
			download.ThroughID = p.repo.id
		}
		p.reg.sites[p.repo.address.Format].Book(download)
		p.notePull(f, how)
	default:
		ledger.Touch(f.versionID)
	}
	return nil
}

// deliver also returns the file as it is stored, which f may not have been yet.
func (p *Package) deliver(w http.ResponseWriter, r *http.Request, f *File) (_ *File, how delivery, err error) {
	if f.arrival != nil {
		switch whole, err := follow(w, r, f); {
		case whole:
			return f.arrival.state.file, proxied, nil
		case !errors.Is(err, errArrived):
			return f, notDelivered, err
		}
		if f, err = f.stored(r.Context()); err != nil {
			return nil, notDelivered, err
		}
	}
	if how, err = p.deliverStored(w, r, f); errors.Is(err, ErrDamaged) && p.fetchAgain(r.Context(), f) {
		how, err = p.deliverStored(w, r, f)
	}
	return f, how, err
}

func (p *Package) deliverStored(w http.ResponseWriter, r *http.Request, f *File) (delivery, error) {
	if p.reg.handsOff(r, f) {
		return p.reg.handOff(w, r, f)
	}
	if f.Size <= maxSmallFile {
		body, err := p.Read(r.Context(), f)
		if err != nil {
			return notDelivered, err
		}
		return proxiedIf(f.entity.sendBytes(w, r, body)), nil
	}
	open := p.reg.blobs.Open
	if r.Method == http.MethodHead || hasConditions(r) {
		open = p.reg.blobs.Probe
	}
	object, _, err := p.reg.findBlob(r.Context(), f, open)
	if err != nil {
		return notDelivered, err
	}
	defer object.Close()
	return proxiedIf(f.entity.send(w, r, object)), nil
}

// fetchAgain repairs a damaged file from its upstream, if it has one.
func (p *Package) fetchAgain(ctx context.Context, f *File) (repaired bool) {
	i := slices.IndexFunc(p.sources, func(src source) bool { return src.repo.id == f.repositoryID && src.repo.kind == Remote })
	if i < 0 {
		return false
	}
	p.reg.forgetAnswer(fileKey(p.sources[i], f.Path)) // A 304 would repair nothing.
	from, err := p.reg.endpoint(p.sources[i].repo)
	return err == nil && p.reg.startFill(p.sources[i], from, f.Path, f).wait(ctx) == nil
}
