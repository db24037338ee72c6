package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Peer is another registry, in which anyone may read and publish.
type Peer struct {
	// Tool is its program's name for [Tool].
	Tool string
	// Settings returns its settings file.
	Settings func(addr, upstream string) string

	args      []string
	readyPath string
}

const peerSettings = "config.yaml"

// Start runs the peer in dir. It is a cache of upstream, unless that is empty.
func (p Peer) Start(ctx context.Context, dir, addr, upstream string) (*Process, error) {
	path, err := Tool(p.Tool)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, peerSettings), []byte(p.Settings(addr, upstream)), 0o644); err != nil {
		return nil, err
	}
	command := Command{Path: path, Args: p.args, Dir: dir, Env: []string{"HOME=" + dir, "NODE_ENV=production"}}
	return command.Serve(ctx, Answers("http://"+addr+p.readyPath))
}

// Verdaccio is an npm registry.
var Verdaccio = Peer{
	Tool: "verdaccio", args: []string{"--config", peerSettings}, readyPath: "/-/ping",
	Settings: func(addr, upstream string) string {
		if upstream == "" {
			return fmt.Sprintf(verdaccioSettings, addr, "", "")
		}
		return fmt.Sprintf(verdaccioSettings, addr, fmt.Sprintf("origin: {url: %q}", upstream), ", proxy: origin")
	},
}

const verdaccioSettings = `
listen: %q
storage: ./storage
uplinks: {%s}
packages:
  "**": {access: $all, publish: $all%s}
auth: {htpasswd: {file: ./htpasswd}}
security: {api: {jwt: {sign: {expiresIn: 1d}}}}
middlewares: {audit: {enabled: false}}
web: {enable: false}
log: {type: stdout, format: json, level: error}
`

// Distribution is the OCI registry that Debian packages.
var Distribution = Peer{
	Tool: "docker-registry", args: []string{"serve", peerSettings}, readyPath: "/v2/",
	Settings: func(addr, upstream string) string { return fmt.Sprintf(distributionSettings, addr, upstream) },
}

const distributionSettings = `
version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage:
  filesystem: {rootdirectory: ./storage}
  cache: {blobdescriptor: inmemory}
http: {addr: %q, secret: loopback}
proxy: {remoteurl: %q}
`
