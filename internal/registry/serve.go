package registry

import (
	"net/http"

	"github.com/larder-registry/larder/internal/accounting"
)

// delivery is how a file reached a client.
type delivery string

const (
	notDelivered delivery = "none"  // A HEAD, a 304, a part, or a transfer cut short.
	proxied      delivery = "proxy" // All of it was written to the connection.
)

// Serve answers a GET or HEAD with a file, and is the one place where
// downloads are counted. After an error nothing has been written.
func (p *Package) Serve(w http.ResponseWriter, r *http.Request, f *File) error {
	ledger := p.reg.ledger
	ledger.BeginDelivery()
	defer ledger.EndDelivery()

	how, err := p.deliver(w, r, f)
	switch {
	case err != nil, f.versionID == 0:
		return err
	case how != notDelivered && f.counted:
		p.reg.sites[p.repo.address.Format].Book(accounting.Download{
			NamespaceID: p.repo.namespaceID, RepositoryID: f.repositoryID, VersionID: f.versionID,
		})
		p.notePull(f, how)
	default:
		ledger.Touch(f.versionID)
	}
	return nil
}

func (p *Package) deliver(w http.ResponseWriter, r *http.Request, f *File) (delivery, error) {
	var whole bool
	if f.Size <= maxSmallFile {
		body, err := p.Read(r.Context(), f)
		if err != nil {
			return notDelivered, err
		}
		whole = f.entity.sendBytes(w, r, body)
	} else {
		object, err := p.reg.openBlob(r.Context(), f)
		if err != nil {
			return notDelivered, err
		}
		defer object.Close()
		whole = f.entity.send(w, r, object)
	}
	if whole {
		return proxied, nil
	}
	return notDelivered, nil
}
