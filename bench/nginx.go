package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"syscall"

	"github.com/larder-registry/larder/internal/rig"
)

// nginx is no registry. It shows how fast this machine can serve a file at all.
var nginx = &peer{name: "nginx", extra: true, configure: func(_ context.Context, s *server) error { return s.runNginx(s.addr) }}

func (s *server) runNginx(listen string) error {
	if err := s.writeFile("nginx.conf", fmt.Appendf(nil, nginxConfig, listen, s.dir)); err != nil {
		return err
	}
	command := rig.Command{Args: []string{"-p", s.dir, "-c", "nginx.conf", "-e", "stderr"}, KillSignal: syscall.SIGTERM}
	return s.serve("nginx", command, "/nginx.conf")
}

const nginxConfig = `
daemon off;
user nobody nogroup;
pid nginx.pid;
worker_processes 2;
worker_rlimit_nofile 4096;
events { worker_connections 2048; }
http {
	sendfile on;
	tcp_nopush on;
	access_log off;
	keepalive_requests 1000000000;
	client_body_temp_path temp;
	proxy_temp_path temp;
	fastcgi_temp_path temp;
	uwsgi_temp_path temp;
	scgi_temp_path temp;
	server {
		listen %s;
		root %q;
	}
}
`

// staticFile is the reference of nginx serving a file of this size.
func staticFile(size, clients int, target float64) reference {
	prepare := func(_ context.Context, s site) (workload, error) {
		name := fmt.Sprint("file-", size)
		content := noise(name, size)
		return s.repeat(clients, s.request(http.MethodGet, "/"+name, nil), content), s.writeFile(name, content)
	}
	return reference{name: "nginx, a static file", host: host{peer: nginx}, prepare: prepare, target: target}
}

// noise returns incompressible bytes, the same for the same seed.
func noise(seed string, size int) []byte {
	content := make([]byte, size)
	_, _ = io.ReadFull(rig.Noise(seed), content) // endless, and never fails
	return content
}
