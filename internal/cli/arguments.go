package cli

import (
	"fmt"
	"strings"

	"github.com/larder-registry/larder/internal/names"
)

// Names are checked before they go into a path, where a slash or a dot could choose another route.

type userName string

func (u *userName) UnmarshalText(text []byte) error {
	name, err := names.User.Parse(string(text))
	*u = userName(name)
	return err
}

func (u userName) path() string { return "/users/" + string(u) }

type namespaceName string

func (n *namespaceName) UnmarshalText(text []byte) error {
	name, err := names.Namespace.Parse(string(text))
	*n = namespaceName(name)
	return err
}

func (n namespaceName) path() string { return "/namespaces/" + string(n) }

// place is NAMESPACE or NAMESPACE/REPOSITORY.
type place struct {
	namespace  namespaceName
	repository string
}

func (p *place) UnmarshalText(text []byte) (err error) {
	namespace, repository, both := strings.Cut(names.Fold(string(text)), "/")
	if strings.Contains(strings.Trim(repository, "/"), "/") {
		return fmt.Errorf("%q has too many parts: a repository is named as in main/npm", text)
	}
	if err = p.namespace.UnmarshalText([]byte(namespace)); err == nil && both {
		p.repository, err = names.Repository.Parse(repository)
	}
	return err
}

// repositoryName is NAMESPACE/REPOSITORY.
type repositoryName struct{ place }

func (r *repositoryName) UnmarshalText(text []byte) error {
	if err := r.place.UnmarshalText(text); err != nil || r.repository != "" {
		return err
	}
	return fmt.Errorf("name the namespace too, as in main/%s", r.namespace)
}

func (r repositoryName) String() string { return string(r.namespace) + "/" + r.repository }

func (r repositoryName) path() string { return r.namespace.path() + "/repositories/" + r.repository }

// inRepository is the first argument of a command about one repository.
type inRepository struct {
	Repository repositoryName `arg:"" json:"-" help:"NAMESPACE/REPOSITORY, such as main/npm."`
}

func (in inRepository) path() string { return in.Repository.path() }
