package server

import (
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/larder-registry/larder/internal/auth"
)

const maxLoggedText = 2000

// accessLog writes every server error, and a sample of the other requests.
type accessLog struct {
	log       *slog.Logger
	perSecond int64
	secrets   []string

	second, written, skipped atomic.Int64
}

func newAccessLog(log *slog.Logger, perSecond int, mounts []Mount) *accessLog {
	// A token in a path is a mistake that people make, on any route.
	l := &accessLog{log: log, perSecond: int64(perSecond), secrets: []string{auth.TokenPrefix}}
	for _, mount := range mounts {
		if mount.SecretAfter != "" {
			l.secrets = append(l.secrets, mount.SecretAfter)
		}
	}
	return l
}

func (l *accessLog) write(r *http.Request, x *exchange, elapsed time.Duration) {
	level := slog.LevelInfo
	// A client that hangs up makes its own request fail.
	if x.failed() && r.Context().Err() == nil {
		level = slog.LevelError
	} else if !l.admit(x.began) {
		return
	}
	attrs := []slog.Attr{
		slog.String("id", x.id[0]), slog.String("method", r.Method), slog.String("path", l.redact("/"+strings.Join(x.path, "/"))),
		slog.Int("status", x.Status), slog.Int64("bytes", x.Sent),
		slog.Float64("ms", float64(elapsed.Microseconds())/1000), slog.String("client", r.RemoteAddr),
	}
	if x.err != nil {
		attrs = append(attrs, slog.String("error", l.redact(x.err.Error())))
	}
	if skipped := l.skipped.Swap(0); skipped > 0 {
		attrs = append(attrs, slog.Int64("skipped", skipped))
	}
	l.log.LogAttrs(r.Context(), level, "request", attrs...)
}

func (l *accessLog) admit(now time.Time) bool {
	if last := l.second.Load(); now.Unix() > last && l.second.CompareAndSwap(last, now.Unix()) {
		l.written.Store(0)
	}
	if l.written.Load() >= l.perSecond || l.written.Add(1) > l.perSecond {
		l.skipped.Add(1)
		return false
	}
	return true
}

func (l *accessLog) redact(text string) string {
	for _, marker := range l.secrets {
		if before, _, found := strings.Cut(text, marker); found {
			text = before + marker + "[hidden]"
		}
	}
	return text[:min(len(text), maxLoggedText)]
}
