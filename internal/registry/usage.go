package registry

import "github.com/larder-registry/larder/internal/usage"

// event describes what the reader's caller did to a version. It names the
// repository that was asked, which may be a virtual one.
func (rd *Reader) event(name usage.Name, pkg, version string) usage.Event {
	at := rd.repo.address
	return usage.Event{
		Name: name, Namespace: at.Namespace, Repository: at.Repository, Format: at.Format, Kind: string(rd.repo.kind),
		Package: pkg, Version: version, User: rd.caller.Name,
	}
}

func (p *Package) notePull(f *File, how delivery) {
	event := p.event(usage.Pulled, p.name, f.Version)
	event.Delivery, event.SizeBytes = string(how), f.Size
	p.reg.usage.Emit(event)
}

// note keeps an event until the change has committed. Filling a cache is no push.
func (c *Change) note(name usage.Name, version string) {
	if c.writer.repo.kind == Hosted {
		c.events = append(c.events, c.writer.event(name, c.key.name, version))
	}
}
