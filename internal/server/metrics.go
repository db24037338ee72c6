package server

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type meters struct {
	requests, sent *prometheus.CounterVec
	durations      *prometheus.HistogramVec
}

func newMeters(registerer prometheus.Registerer) *meters {
	with := promauto.With(registerer)
	return &meters{
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "larder_http_requests_total", Help: "Requests answered.",
		}, []string{"route", "code"}),
		sent: with.NewCounterVec(prometheus.CounterOpts{
			Name: "larder_http_response_bytes_total", Help: "Body bytes written.",
		}, []string{"route"}),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "larder_http_request_duration_seconds", Help: "Time from a request's headers to the end of its answer.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 10),
		}, []string{"route"}),
	}
}

// routeMeter holds one route's series, so that a request looks up no label.
type routeMeter struct {
	requests *prometheus.CounterVec
	byStatus [1000]atomic.Pointer[prometheus.Counter] // net/http allows three digits.
	sent     prometheus.Counter
	duration prometheus.Observer
}

func (m *meters) route(name string) *routeMeter {
	return &routeMeter{
		requests: m.requests.MustCurryWith(prometheus.Labels{"route": name}),
		sent:     m.sent.WithLabelValues(name), duration: m.durations.WithLabelValues(name),
	}
}

func (m *routeMeter) observe(x *exchange, elapsed time.Duration) {
	counter := m.byStatus[x.Status].Load()
	if counter == nil {
		counter = new(m.requests.WithLabelValues(strconv.Itoa(x.Status)))
		m.byStatus[x.Status].Store(counter)
	}
	(*counter).Inc()
	m.sent.Add(float64(x.Sent))
	m.duration.Observe(elapsed.Seconds())
}
