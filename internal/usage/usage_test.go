package usage

import (
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
)

func TestAStuckDestinationCostsEventsAndNoTime(t *testing.T) {
	t.Parallel()
	const total, odd = 2 * queueLength, "a\"b\nc"
	reader, writer := io.Pipe()
	metrics := prometheus.NewRegistry()
	l := New(writer, slog.New(slog.DiscardHandler), metrics)
	for range total {
		l.Emit(Event{Name: Pulled, Package: odd})
	}
	go l.Close()
	text, err := io.ReadAll(reader)
	require.NoError(t, err)

	var lines float64
	for line := range strings.Lines(string(text)) {
		var event Event
		require.NoError(t, json.Unmarshal([]byte(line), &event))
		require.Equal(t, odd, event.Package)
		lines++
	}
	require.GreaterOrEqual(t, lines, float64(queueLength))
	families, err := metrics.Gather()
	require.NoError(t, err)
	results := map[string]float64{}
	for _, series := range families[0].GetMetric() {
		results[series.GetLabel()[0].GetValue()] = series.GetCounter().GetValue()
	}
	require.Equal(t, map[string]float64{"written": lines, "dropped": total - lines}, results)
}
