package registry

import (
	"context"
	"errors"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/units"
)

const (
	// maxInspected bounds each list that is shown of one version.
	maxInspected = 500
	// maxInspectedFile bounds what is parsed anew for each view.
	maxInspectedFile units.Bytes = 512 << 10
)

// VersionDetails is all that is known of one version.
type VersionDetails struct {
	Package string `json:"package"`
	VersionSummary
	Files []VersionFile `json:"files" doc:"The first 500."`
	Description
}

// VersionFile is a file of a version. Its digests are hex, and only those that its format needs.
type VersionFile struct {
	Path      string `json:"path"`
	MediaType string `json:"media_type"`
	SizeBytes int64  `json:"size_bytes"`
	MD5       string `json:"md5,omitempty"`
	SHA1      string `json:"sha1,omitempty"`
	SHA256    string `json:"sha256"`
	SHA512    string `json:"sha512,omitempty"`
}

// Specimen is a stored version, for its format to describe.
type Specimen struct {
	// Server and Address say where clients fetch it.
	Server  string
	Address Address
	Package string
	Version
	Tags  []string
	Files []VersionFile
	// Attached are the versions that are about this one.
	Attached []Attached

	stored storedPackage
}

// Attached is a version that is about another.
type Attached struct {
	Version
	Tags []string
}

// URL returns the repository's address for a format that has no Root, with a final slash.
func (s *Specimen) URL() string {
	return s.Server + "/" + s.Address.Namespace + "/" + s.Address.Format + "/" + s.Address.Repository + "/"
}

// Read returns a small file of the package. It asks no upstream, and counts as no use.
func (s *Specimen) Read(ctx context.Context, path string) ([]byte, error) {
	h := s.stored
	file, err := h.reg.storedFile(ctx, h.source(), path)
	if err != nil {
		return nil, h.orMissing(err, h.name, "stored file", path)
	}
	if units.Bytes(file.Size) > maxInspectedFile {
		return nil, fault.TooLarge.Errorf("%s is larger than the %s that are read for a description", path, maxInspectedFile)
	}
	return h.Read(ctx, file)
}

// storedVersion finds a live version, by its name or by a tag, in the first source that has it.
func (rd *Reader) storedVersion(ctx context.Context, pkg, version string) (storedPackage, db.Version, error) {
	held, err := rd.stored(ctx, pkg)
	if err != nil {
		return storedPackage{}, db.Version{}, err
	}
	q := rd.reg.store.Read
	for _, h := range held {
		row, err := q.VersionByName(ctx, db.VersionByNameParams{PackageID: h.packageID, Name: version})
		if store.IsMissing(err) {
			var tagged string
			if tagged, err = q.TaggedVersion(ctx, db.TaggedVersionParams{RepositoryID: h.source().repo.id, Package: pkg, Tag: version}); err == nil {
				row, err = q.VersionByName(ctx, db.VersionByNameParams{PackageID: h.packageID, Name: tagged})
			}
		}
		if !store.IsMissing(err) && row.DeletedAt == 0 {
			return h, row, err
		}
	}
	return storedPackage{}, db.Version{}, rd.orMissing(errAbsent, pkg, "version", version)
}

// Inspect describes a stored version or, when version is empty, the latest.
// server is the address at which the caller reaches this registry.
func (rd *Reader) Inspect(ctx context.Context, server, pkg, version string) (VersionDetails, error) {
	if version == "" {
		summary, err := rd.Summary(ctx, pkg)
		if err != nil {
			return VersionDetails{}, err
		}
		version = summary.Latest
	}
	h, row, err := rd.storedVersion(ctx, pkg, version)
	if err != nil {
		return VersionDetails{}, err
	}
	listed, err := h.versions(ctx, row.ID+1, 1)
	if err == nil && (len(listed) == 0 || listed[0].id != row.ID) {
		err = rd.orMissing(errAbsent, pkg, "version", version) // It has just been deleted.
	}
	if err != nil {
		return VersionDetails{}, err
	}
	specimen := &Specimen{Server: server, Address: rd.Address(), Package: pkg, Version: versionOf(row), Tags: listed[0].Tags, stored: h}
	if err := specimen.gather(ctx); err != nil {
		return VersionDetails{}, err
	}
	details := VersionDetails{Package: pkg, VersionSummary: listed[0], Files: specimen.Files}
	// What is withheld from clients is not read out to people either.
	if describe := rd.repo.format.Describe; describe != nil && details.Withheld == "" {
		details.Description, err = describe(ctx, specimen)
		details.bound()
	}
	// A version whose own files are odd, damaged or not cached must still have its page.
	if known, ok := errors.AsType[*fault.Error](err); ok {
		details.Problem, err = known.Message, nil
	}
	return details, err
}

func (s *Specimen) gather(ctx context.Context) error {
	reg := s.stored.reg
	files, err := reg.store.Read.FilesOfVersion(ctx, db.FilesOfVersionParams{VersionID: db.Optional(s.id), PageSize: maxInspected})
	if err != nil {
		return err
	}
	s.Files = make([]VersionFile, len(files))
	for i, row := range files {
		s.Files[i] = VersionFile(row)
	}
	attached, err := attachedTo(ctx, reg.store.Read, s.stored.source().key, s.Name)
	if err != nil || len(attached) == 0 {
		return err
	}
	attached = attached[max(len(attached)-maxInspected, 0):]
	ids := make([]int64, len(attached))
	for i, version := range attached {
		ids[i] = version.id
	}
	tags, err := reg.tagsOf(ctx, ids)
	for _, version := range attached {
		s.Attached = append(s.Attached, Attached{version, tags[version.id]})
	}
	return err
}
