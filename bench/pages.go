package main

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// pagesRow selects the measurements of this file. Run it after scale's, which give the store its downloads.
const pagesRow = "pages"

const (
	maxPage   = 50 * time.Millisecond
	pageReads = 9
)

// The searches are for one package, for words that all have, and for one that none has.
var pagePaths = strings.Fields(strings.NewReplacer(
	"UI", "/ui/r/main/npm", "API", "/api/v1/namespaces/main/repositories/npm", "PACKAGE", "package=package-54321",
).Replace(`
	/ui/ /ui/?days=365 /ui/downloads.csv /ui/repositories /ui/repositories?sort=downloads /ui/repositories/new
	/ui/search?q=package-54321 /ui/search?q=ordinary+shape /ui/search?q=absent /ui/search?q=shape+absent
	UI UI?sort=name UI?sort=downloads UI?q=54321 UI/package?PACKAGE UI/package?PACKAGE&tab=versions
	UI/setup UI/settings UI/rules UI/retention UI/trash UI/access UI/audit
	/ui/namespaces /ui/namespaces/main /ui/namespaces/main/audit /ui/account /ui/tokens /ui/users /ui/audit /ui/maintenance
	/api/v1/overview /api/v1/repositories /api/v1/search?q=54321 /api/v1/search?q=ordinary /api/v1/audit
	/api/v1/audit?namespace=main&repository=maven /api/v1/namespaces /api/v1/namespaces/main/repositories
	/api/v1/namespaces/main/grants /api/v1/users /api/v1/tokens
	API/packages API/packages?sort=downloads API/packages?sort=updated API/versions?PACKAGE API/version?PACKAGE
	API/downloads API/downloads?PACKAGE API/trash API/pending
	/main/npm/npm/-/v1/search?text=54321 /main/npm/npm/-/v1/search?text=ordinary
`))

// measurePages times each page and list on the large store, and prints those that are slowest or miss the target.
func (l *lab) measurePages(ctx context.Context, w io.Writer) error {
	large, err := l.server(ctx, largeLarder)
	if err == nil {
		err = largeStore.fill(ctx, site{large, npmPath})
	}
	if err != nil {
		return err
	}
	s := site{server: &server{addr: large.addr, readAuth: "Bearer " + large.admin.Token}}
	c := newConn(s.server)
	defer c.close()
	form := url.Values{"user": {"admin"}, "password": {large.admin.Token}}.Encode()
	if err := c.do(s.request(http.MethodPost, "/ui/sign-in", []byte(form), "Content-Type: application/x-www-form-urlencoded"), http.StatusSeeOther, nil); err != nil {
		return err
	}
	session, _, _ := strings.Cut(string(c.header("Set-Cookie")), ";")

	medians := map[string]time.Duration{}
	for _, path := range pagePaths {
		read := s.request(http.MethodGet, path, nil, "Cookie: "+session)
		reads := load{to: s.server, clients: 1, limit: pageReads, operation: func(c *conn, _ int) error { return c.do(read, http.StatusOK, nil) }}
		taken, err := reads.run(ctx, time.Minute)
		if err != nil {
			return err
		}
		medians[path] = taken.p50
	}
	heading(w, "Slowest of "+strconv.Itoa(len(pagePaths))+" pages and lists", "Median", "Target")
	for i, path := range slices.SortedFunc(slices.Values(pagePaths), func(a, b string) int { return cmp.Compare(medians[b], medians[a]) }) {
		if met := medians[path] <= maxPage; i < 5 || !met {
			line(w, "`"+path+"`", milliseconds(medians[path]), verdict(milliseconds(maxPage), met))
		}
	}
	return nil
}
