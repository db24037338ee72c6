package registry

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/upstream"
)

// remoteFile returns a remote source's file: the cached one, or one that is on
// its way. It fails with errAbsent.
func (reg *Registry) remoteFile(ctx context.Context, src source, path string) (*File, error) {
	cached, err := reg.storedFile(ctx, src, path)
	if err != nil && !errors.Is(err, errAbsent) {
		return nil, err
	}
	if cached != nil && !cached.identity.Overwritten {
		return cached, nil
	}
	last, _ := reg.answers.Peek(fileKey(src, path), 0)
	if last.freshFor(src.repo, src.repo.remote.ttl()) && (cached != nil || last.absent && last.stamp == src.stamp) {
		return cached, err
	}

	from, err := reg.endpoint(src.repo)
	if err != nil {
		return nil, err
	}
	fill := reg.startFill(src, from, path, cached)
	if cached != nil {
		if refreshed := fill.waitBriefly(ctx, from) == nil; refreshed {
			return fill.state.file, nil
		}
		return cached, nil
	}
	if last == nil {
		if last, err = reg.keptMiss(ctx, fileKey(src, path)); err != nil {
			return nil, err
		}
	}
	if last == nil || !last.absent {
		return begun(ctx, fill, nil, from)
	}
	file, err := begun(ctx, fill, time.Tick(upstream.StaleWait/4), from)
	if err != nil && !errors.Is(err, errAbsent) {
		err = errors.Join(err, errWasAbsent)
	}
	return file, err
}

// begun waits until a file can be served. A caller who can do without it names
// the moments at which to give up on an upstream that is down.
func begun(ctx context.Context, fill *flight[*arrival], checks <-chan time.Time, from *upstream.Endpoint) (*File, error) {
	for checks == nil || !from.Down() {
		select {
		case <-fill.state.streaming:
			arriving := *fill.state.preview
			arriving.arrival = fill
			return &arriving, nil
		case <-fill.done:
			return fill.state.file, fill.err
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-checks:
		}
	}
	return nil, from.Stalled()
}

func fileKey(src source, path string) entryKey { return entryKey{src.key, "file " + path} }

// startFill joins the one download of a file. replacing is the cached copy that
// is outdated or damaged, if there is one.
func (reg *Registry) startFill(src source, from *upstream.Endpoint, path string, replacing *File) *flight[*arrival] {
	key := fileKey(src, path)
	return reg.fills.join(reg.background, flightKey{key, src.repo.revision}, newArrival(), func(ctx context.Context, a *arrival) (err error) {
		if replacing == nil {
			// A fill may have landed since the caller looked.
			if a.file, err = reg.loadFile(ctx, src, path); !errors.Is(err, errAbsent) {
				return err
			}
		}
		said := &answer{at: time.Now(), revision: src.repo.revision, stamp: src.stamp}
		if last, _ := reg.answers.Peek(key, 0); last.describes(src.repo, replacing) {
			said.validators, said.sha256 = last.validators, last.sha256
		}
		origin := Origin{Endpoint: from, Name: src.key.name, Limits: reg.Limits, Unless: said.validators, reg: reg, source: src}
		offer, err := src.repo.format.Pull.Open(ctx, origin, path)
		if said.absent = errors.Is(err, fault.NotFound); said.absent {
			reg.answers.Set(key, 0, said)
			return errAbsent
		}
		if err != nil {
			return err
		}
		defer offer.Response.Body.Close()
		if offer.Response.StatusCode != http.StatusNotModified {
			offer.Path = path
			if err := reg.fill(ctx, src, from, offer, a); err != nil {
				return err
			}
			said.validators, said.sha256 = upstream.ValidatorsOf(offer.Response.Header), offer.Content.Digests.SHA256
		}
		if src.repo.format.Identify(src.key.name, path).Overwritten {
			reg.answers.Set(key, 0, said)
		} else {
			reg.forgetAnswer(key)
		}
		a.file, err = reg.loadFile(ctx, src, path)
		return err
	})
}

// fill stores an offered file, and lets clients follow its bytes meanwhile.
func (reg *Registry) fill(ctx context.Context, src source, from *upstream.Endpoint, offer *Offer, a *arrival) error {
	response := offer.Response
	if response.ContentLength < 0 && response.ProtoMajor == 1 && len(response.TransferEncoding) == 0 && offer.Expect == (Digests{}) {
		return from.Garbled(errors.New("the file has neither a length nor a digest, so a cut transfer would go unnoticed"))
	}
	if err := offer.Limit.Check(response.ContentLength); err != nil {
		return from.Garbled(err)
	}
	firstSeen, err := reg.sighted(ctx, src.key, offer.Version.Name)
	if err != nil {
		return err
	}
	if src.repo.format.Identify(src.key.name, offer.Path).Overwritten {
		firstSeen = time.Time{} // That was of other bytes.
	}
	offer.Version.PublishedAt = earliest(offer.Version.PublishedAt, firstSeen)
	a.preview = previewOf(src, offer)

	writer := reg.cacheWriter(src.repo)
	defer writer.Close(ctx)
	defer a.release()
	stream := newDigester(offer.Limit.Reader(response.Body), append(offer.Expect.algorithms(), offer.Hashes...))
	stream.eager = true
	staged, err := writer.stage(ctx, stream, func(key string, sink io.Writer) error {
		sink, err := a.tap(reg.blobs, key, sink, reg.spoolFolder)
		if err != nil {
			return err
		}
		if _, err = stream.WriteTo(sink); errors.Is(err, fault.TooLarge) {
			return from.Garbled(err)
		} else if err != nil {
			return err
		}
		if err := offer.Expect.verify(stream.digests()); err != nil {
			return from.Garbled(err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	offer.Content = staged
	return writer.Change(ctx, src.key.name, offer.keep)
}

func (offer *Offer) keep(ctx context.Context, c *Change) (err error) {
	version := offer.Version
	if c.writer.repo.format.Identify(c.key.name, offer.Path).Overwritten {
		_, err = c.Replace(ctx, offer.NewFile)
	} else {
		_, err = c.Put(ctx, offer.NewFile)
	}
	if err != nil || version.Name == "" {
		return err
	}
	if offer.Description != "" {
		c.Describe(offer.Description, nil)
	}
	seen := sightings{}
	for _, child := range offer.Children {
		seen[child] = version.PublishedAt
	}
	if err := c.sight(ctx, "children of "+version.Name, seen); err != nil {
		return err
	}
	if offer.Subject != "" {
		if err := c.Attach(ctx, version.Name, offer.Subject); err != nil {
			return err
		}
	}
	// What a cached version needs arrives only when a client asks for it.
	needs := make([][]string, len(offer.Needs))
	for i, path := range offer.Needs {
		needs[i] = []string{path}
	}
	if len(needs) == 0 {
		return nil
	}
	return c.addEdges(ctx, version.Name, needsEdge, needs)
}

// previewOf describes a file before it is stored.
func previewOf(src source, offer *Offer) *File {
	return &File{
		Path: offer.Path, Version: offer.Version.Name, Size: offer.Response.ContentLength, Digests: offer.Expect, CreatedAt: offer.Version.PublishedAt,
		repositoryID: src.repo.id, identity: src.repo.format.Identify(src.key.name, offer.Path),
		entity: newEntity(names.Excerpt(cmp.Or(offer.MediaType, Binary), upstream.MaxHeaderValue), "", offer.Response.ContentLength),
	}
}
