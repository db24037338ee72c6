package api

import (
	"context"
	"net/http"
	"time"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/paging"
)

// OfUser is the input of a route about one user.
type OfUser struct {
	User string `path:"user"`
}

// ByID is the input of a route about one token or grant.
type ByID struct {
	// huma would parse an auth.ID as a number, and then refuse it for not being text.
	ID int64 `path:"id"`
}

// SignInLink is an address that is shown once, and works once.
type SignInLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

func (a *api) userRoutes() {
	handle(a, operation("create-user", "POST /users", http.StatusCreated, "Create a user"),
		func(ctx context.Context, by *auth.Principal, in *struct{ Body auth.NewUser }) (auth.User, error) {
			return a.Auth.CreateUser(ctx, by, in.Body)
		})
	handle(a, operation("list-users", "GET /users", http.StatusOK, "List users"),
		func(ctx context.Context, by *auth.Principal, page *paging.Request) (paging.Page[auth.User], error) {
			return a.Auth.Users(ctx, by, *page)
		})
	handle(a, operation("get-self", "GET /user", http.StatusOK, "Show the user that you are signed in as"),
		func(ctx context.Context, by *auth.Principal, _ *nothing) (auth.User, error) {
			return a.Auth.User(ctx, by, "")
		})
	handle(a, operation("get-user", "GET /users/{user}", http.StatusOK, "Show a user"),
		func(ctx context.Context, by *auth.Principal, in *OfUser) (auth.User, error) {
			return a.Auth.User(ctx, by, in.User)
		})

	type update struct {
		OfUser
		Body auth.UserChange
	}
	handle(a, operation("update-user", "PATCH /users/{user}", http.StatusOK, "Set a password, or disable or promote a user"),
		func(ctx context.Context, by *auth.Principal, in *update) (auth.User, error) {
			return a.Auth.UpdateUser(ctx, by, in.User, in.Body)
		})
	handle(a, operation("create-sign-in-link", "POST /users/{user}/link", http.StatusCreated, "Make a link that signs a browser in, once"),
		func(ctx context.Context, by *auth.Principal, in *OfUser) (SignInLink, error) {
			link, err := a.Auth.NewLink(ctx, by, in.User)
			return SignInLink{auth.LinkURL(a.baseURL(ctx), link), link.ExpiresAt.UTC().Truncate(time.Second)}, err
		})
	perform(a, operation("delete-user", "DELETE /users/{user}", http.StatusNoContent, "Delete a user, with their grants and tokens"),
		func(ctx context.Context, by *auth.Principal, in *OfUser) (nothing, error) {
			return nothing{}, a.Auth.DeleteUser(ctx, by, in.User)
		})
}

func (a *api) grantRoutes() {
	type create struct {
		InNamespace
		Body auth.Grant
	}
	handle(a, operation("create-grant", "POST "+namespacePath+"/grants", http.StatusCreated, "Give a user a role"),
		func(ctx context.Context, by *auth.Principal, in *create) (auth.Grant, error) {
			in.Body.Repository = names.Fold(in.Body.Repository)
			place, err := a.Registry.Place(ctx, by, in.Namespace, in.Body.Repository)
			if err != nil {
				return auth.Grant{}, err
			}
			return a.Auth.Grant(ctx, by, place, in.Body)
		})

	type list struct {
		InNamespace
		paging.Request
		Repository string `query:"repository" doc:"Only the grants on this repository."`
	}
	handle(a, operation("list-grants", "GET "+namespacePath+"/grants", http.StatusOK, "List grants"),
		func(ctx context.Context, by *auth.Principal, in *list) (paging.Page[auth.Grant], error) {
			place, err := a.Registry.Place(ctx, by, in.Namespace, in.Repository)
			if err != nil {
				return paging.Page[auth.Grant]{}, err
			}
			return a.Auth.Grants(ctx, by, place, in.Request)
		})

	type remove struct {
		InNamespace
		ByID
	}
	perform(a, operation("delete-grant", "DELETE "+namespacePath+"/grants/{id}", http.StatusNoContent, "Take a role away"),
		func(ctx context.Context, by *auth.Principal, in *remove) (nothing, error) {
			place, err := a.Registry.Place(ctx, by, in.Namespace, "")
			if err != nil {
				return nothing{}, err
			}
			return nothing{}, a.Auth.DeleteGrant(ctx, by, place.NamespaceID, auth.ID(in.ID))
		})
}

func (a *api) tokenRoutes() {
	handle(a, operation("create-token", "POST /tokens", http.StatusCreated, "Create a token"),
		func(ctx context.Context, by *auth.Principal, in *struct{ Body auth.NewToken }) (auth.Token, error) {
			place, err := a.Registry.Place(ctx, by, in.Body.Namespace, in.Body.Repository)
			if err != nil {
				return auth.Token{}, err
			}
			return a.Auth.CreateToken(ctx, by, place, in.Body)
		})

	type list struct {
		paging.Request
		User string `query:"user" doc:"Whose tokens; by default your own."`
	}
	handle(a, operation("list-tokens", "GET /tokens", http.StatusOK, "List tokens"),
		func(ctx context.Context, by *auth.Principal, in *list) (paging.Page[auth.Token], error) {
			return a.Auth.Tokens(ctx, by, in.User, in.Request)
		})
	perform(a, operation("revoke-token", "DELETE /tokens/{id}", http.StatusNoContent, "Revoke a token, and those made with it"),
		func(ctx context.Context, by *auth.Principal, in *ByID) (nothing, error) {
			return nothing{}, a.Auth.RevokeToken(ctx, by, auth.ID(in.ID))
		})
}
