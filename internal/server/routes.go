// Package server is the HTTP front: routes, request ids, the access log,
// metrics, health, and a graceful stop.
package server

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/names"
)

const (
	readyTimeout = 2 * time.Second
	// usualTarget is a length that the addresses of real clients stay below.
	usualTarget = 512
	// maxHost has room for any DNS name and port. Listings are cached under it.
	maxHost = 300
)

// Mount is a handler and the paths that are its own.
type Mount struct {
	// Name labels its metrics. Without a Root, it is also the second segment of
	// its paths, after a namespace.
	Name string
	// Root is the first segment of its paths.
	Root string
	// Home says that the path "/" is its own too.
	Home bool
	// SecretAfter is the part of a path after which a credential follows.
	SecretAfter string
	// Routes are what Handler answers, each as "METHOD pattern".
	Routes  []string
	Handler httpx.Handler
}

// Options are the parts of a [Handler].
type Options struct {
	Mounts  []Mount
	Auth    *auth.Service
	Log     *slog.Logger
	Metrics *prometheus.Registry
	// Ready fails while the node cannot serve.
	Ready func(context.Context) error
	// AccessLogRate is the most successful or refused requests logged in a second.
	AccessLogRate int
	// Patience is how long a client may send or take nothing.
	Patience time.Duration
	// BaseURL, if set, is where browsers reach the node, whatever Host a proxy sends.
	BaseURL string
}

// Handler serves all routes.
type Handler struct {
	byRoot, byName map[string]*route
	home, unknown  *route
	log            *accessLog
	ids            *requestIDs
	origins        http.CrossOriginProtection
	patience       time.Duration
	routes         []string
}

type route struct {
	handler httpx.Handler
	meter   *routeMeter
}

// NewHandler returns the handler for the given mounts and the server's own routes.
func NewHandler(o Options) *Handler {
	meters := newMeters(o.Metrics)
	h := &Handler{
		byRoot: map[string]*route{}, byName: map[string]*route{},
		unknown:  &route{notFound, meters.route("none")},
		log:      newAccessLog(o.Log, o.AccessLogRate, o.Mounts),
		ids:      newRequestIDs(),
		patience: o.Patience,
	}
	if base, err := url.Parse(o.BaseURL); err == nil && base.Host != "" {
		_ = h.origins.AddTrustedOrigin(base.Scheme + "://" + strings.ToLower(base.Host)) // That is all that an origin has.
	}
	own := []Mount{
		{Name: "health", Root: "healthz", Routes: []string{"GET /healthz"}, Handler: probe(func(context.Context) error { return nil })},
		{Name: "health", Root: "readyz", Routes: []string{"GET /readyz"}, Handler: probe(o.Ready)},
		{Name: "metrics", Root: "metrics", Routes: []string{"GET /metrics"}, Handler: guarded(o.Auth, (*auth.Principal).NeedMetrics, promhttp.HandlerFor(o.Metrics, promhttp.HandlerOpts{}))},
		{Name: "profile", Root: "debug", Routes: []string{"GET /debug/pprof/*"}, Handler: guarded(o.Auth, mayProfile, profiles())},
	}
	for _, mount := range append(own, o.Mounts...) {
		if rt := (&route{mount.Handler, meters.route(mount.Name)}); mount.Root != "" {
			h.byRoot[mount.Root] = rt
		} else {
			h.byName[mount.Name] = rt
		}
		if mount.Home {
			h.home = h.byRoot[mount.Root]
		}
		if len(mount.Routes) == 0 {
			h.routes = append(h.routes, mount.Name)
		}
		for _, pattern := range mount.Routes {
			h.routes = append(h.routes, mount.Name+" "+pattern)
		}
	}
	return h
}

// Routes lists every route after its mount's name, and by that name alone a mount that lists none.
func (h *Handler) Routes() []string { return h.routes }

func (h *Handler) route(path []string) *route {
	if len(path) == 0 && h.home != nil {
		return h.home
	}
	if len(path) > 0 {
		if rt := h.byRoot[path[0]]; rt != nil {
			return rt
		}
	}
	if len(path) > 1 {
		if rt := h.byName[strings.ToLower(path[1])]; rt != nil {
			return rt
		}
	}
	return h.unknown
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{Recorder: httpx.Recorder{ResponseWriter: w, Status: http.StatusOK}, began: time.Now(), path: segmentsOf(r)}
	x.conn, _ = r.Context().Value(connKey{}).(*patientConn)
	x.id[0] = h.ids.of(r)
	w.Header()["X-Request-Id"] = x.id[:]
	if r.ProtoMajor > 1 {
		x.ResponseWriter = &patientStream{ResponseWriter: w, patience: h.patience}
	}
	if r.ContentLength == 0 {
		h.serve(x, r)
		return
	}
	r, body := withPatientBody(w, r, h.patience)
	h.serve(x, r)
	body.linger(x, r)
}

func (h *Handler) serve(x *exchange, r *http.Request) {
	rt := h.route(x.path)
	defer func() {
		cause := recover()
		if cause != nil {
			x.recordPanic(cause)
		}
		elapsed := time.Since(x.began)
		rt.meter.observe(x, elapsed)
		h.log.write(r, x, elapsed)
		if cause != nil {
			panic(http.ErrAbortHandler) // The client must not take a half-written answer for a whole one.
		}
	}()

	if err := h.screen(r); err != nil {
		httpx.Problem(x, err)
		return
	}
	rt.handler(x, r, x.path)
}

// segmentsOf copies the segments of a long address, all of which each would
// keep alive in a cache that weighs only the segment.
func segmentsOf(r *http.Request) []string {
	segments := httpx.Segments(r.URL.Path)
	if len(r.RequestURI) > usualTarget {
		for i, segment := range segments {
			segments[i] = strings.Clone(segment)
		}
	}
	return segments
}

// screen refuses what no route should have to think about.
func (h *Handler) screen(r *http.Request) error {
	storable := names.Storable(r.URL.Path)
	if r.URL.RawQuery != "" {
		for _, values := range r.URL.Query() {
			storable = storable && names.Storable(strings.Join(values, " "))
		}
	}
	if !storable {
		return fault.Invalid.Errorf("the address holds a NUL, or bytes that are not UTF-8")
	}
	if len(r.Host) > maxHost {
		return fault.Invalid.Errorf("the Host header is longer than any host's name")
	}
	// Browsers repeat Basic credentials by themselves, whichever site asks.
	if h.origins.Check(r) != nil {
		return fault.Forbidden.Errorf("a page of another site may not change anything here")
	}
	return nil
}

func notFound(w http.ResponseWriter, _ *http.Request, _ []string) {
	httpx.Problem(w, fault.NotFound.Errorf("nothing is here: repositories are at /NAMESPACE/FORMAT/REPOSITORY/, and the API is at /api/v1"))
}

func probe(check func(context.Context) error) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request, _ []string) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		if err := check(ctx); err != nil {
			httpx.Problem(w, fault.Unavailable.Because(err, "the node is not ready"))
			return
		}
		httpx.JSON(w, http.StatusOK, map[string]string{"status": "ok"})
	}
}

// guarded serves only the callers whom need lets pass.
func guarded(users *auth.Service, need func(*auth.Principal) error, next http.Handler) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request, _ []string) {
		caller, err := users.Authenticate(r)
		if err == nil {
			err = need(caller)
		}
		if err != nil {
			httpx.Problem(w, err)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func mayProfile(caller *auth.Principal) error { return caller.NeedAdministrator("profile the server") }

// profiles leaves out pprof's cmdline, since flags may hold secrets.
func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	return mux
}
