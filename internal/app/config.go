package app

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/httpx"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/units"
)

// Config is the settings of `larder serve`. Each flag is also a variable.
type Config struct {
	Listen  string `default:"127.0.0.1:8080" placeholder:"ADDRESS" help:"Address to listen on."`
	Data    string `default:"./larder-data" placeholder:"DIR" help:"Folder for SQLite, blobs and generated secrets."`
	BaseURL string `placeholder:"URL" help:"Public address, behind a proxy. By default it is taken from each request."`
	TLSCert string `name:"tls-cert" placeholder:"FILE" help:"Certificate with which to serve HTTPS."`
	TLSKey  string `name:"tls-key" placeholder:"FILE" help:"Private key of that certificate."`

	DatabaseURL string `placeholder:"URL" help:"postgres://… to use PostgreSQL instead of SQLite."`
	StorageURL  string `placeholder:"URL" help:"Where the blobs are: s3://bucket/prefix?endpoint=URL&region=R, or file:///folder. By default, in the data folder."`
	Delivery    string `default:"proxy" enum:"proxy,redirect" help:"proxy to send files from the node, or redirect to send clients to signed S3 addresses."`
	SecretKey   string `placeholder:"HEX" help:"64 hex digits, the same on every node. By default one is generated in the data folder."`
	AdminToken  string `hidden:"" help:"The token of the user admin."`

	ReplaceSecretKey bool `help:"Adopt this node's secret key after the old one was lost or leaked. Upstream credentials must then be entered again."`

	UpstreamAllow   []string       `placeholder:"HOST|CIDR" help:"Private hosts or networks that remote repositories may reach."`
	UpstreamCA      string         `name:"upstream-ca" placeholder:"FILE" help:"Certificates to trust for upstreams, beside the system's."`
	UpstreamTimeout units.Duration `default:"30s" help:"How long an upstream may stay silent."`

	ClientTimeout   units.Duration `default:"2m" help:"How long a client may send or take nothing. A steady transfer may take any time."`
	ShutdownTimeout units.Duration `default:"30s" help:"How long a stopping server waits for transfers."`
	CacheSize       units.Bytes    `default:"256MiB" help:"The most memory that cached rows, listings and small files add, with the room that Go's collector leaves them."`

	Counting `embed:"" group:"Counting"`
	Upkeep   `embed:"" group:"Upkeep"`

	LogLevel      slog.Level `default:"info" help:"debug, info, warn or error."`
	LogFormat     string     `default:"auto" enum:"auto,json,text" help:"json, text, or auto for text on a terminal."`
	AccessLogRate int        `default:"100" help:"The most requests logged each second. Server errors are always logged."`

	MaxFileSize     units.Bytes `group:"Limits" default:"5GiB" help:"An npm tarball or a Maven file."`
	MaxBlobSize     units.Bytes `group:"Limits" default:"50GiB" help:"An OCI blob."`
	MaxManifestSize units.Bytes `group:"Limits" default:"4MiB" help:"An OCI manifest, the metadata of one npm version, or an uploaded maven-metadata.xml."`
	MaxListingSize  units.Bytes `group:"Limits" default:"256MiB" help:"An upstream's listing of a package, decompressed, or a hosted package's version metadata and tags together."`
	MaxRequestSize  units.Bytes `group:"Limits" default:"1MiB" help:"The body of an API request."`
	MaxVersions     int64       `group:"Limits" default:"100000" help:"Versions in one package."`
	MaxMembers      int         `group:"Limits" default:"20" help:"Members of a virtual repository."`
}

// redirect is the value of --delivery that needs S3.
const redirect = "redirect"

// clean trims what people type around values, and checks what can be checked
// before anything is opened.
func (c *Config) clean() error {
	for _, text := range []*string{&c.Listen, &c.Data, &c.BaseURL, &c.TLSCert, &c.TLSKey, &c.DatabaseURL, &c.StorageURL, &c.SecretKey} {
		*text = strings.TrimSpace(*text)
	}
	if (c.TLSCert == "") != (c.TLSKey == "") {
		return errors.New("--tls-cert and --tls-key go together")
	}
	if c.BaseURL = strings.TrimRight(c.BaseURL, "/"); c.BaseURL != "" {
		base, err := url.Parse(c.BaseURL)
		if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User != nil || strings.ContainsAny(c.BaseURL, "?#") {
			return errors.New("--base-url must be an address such as https://registry.example.com")
		}
		c.BaseURL = base.String()
	}
	if c.ClientTimeout == 0 {
		return errors.New("--client-timeout must be more than zero")
	}
	if c.Delivery == redirect && !strings.HasPrefix(strings.ToLower(c.StorageURL), "s3://") {
		return errors.New("--delivery redirect needs an s3:// --storage-url, since a folder has no addresses to send clients to")
	}
	if c.DatabaseURL != "" && !isPostgres(c.DatabaseURL) {
		return fmt.Errorf("--database-url must begin with postgres://; leave it out to use SQLite in %s", c.Data)
	}
	return c.Counting.clean()
}

func isPostgres(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

func (c *Config) limits() registry.Limits {
	return registry.Limits{
		File:     httpx.Limit{Bytes: c.MaxFileSize, Setting: "--max-file-size"},
		Blob:     httpx.Limit{Bytes: c.MaxBlobSize, Setting: "--max-blob-size"},
		Manifest: httpx.Limit{Bytes: c.MaxManifestSize, Setting: "--max-manifest-size"},
		Listing:  httpx.Limit{Bytes: c.MaxListingSize, Setting: "--max-listing-size"},
		Request:  httpx.Limit{Bytes: c.MaxRequestSize, Setting: "--max-request-size"},
		Versions: c.MaxVersions,
		Members:  c.MaxMembers,

		TrashRetention: time.Duration(c.TrashRetention),
		Grace:          time.Duration(c.GCGrace),
	}
}
