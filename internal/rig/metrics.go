package rig

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// Metrics is a page in Prometheus's text format.
type Metrics string

// Metrics scrapes the node.
func (c Client) Metrics(ctx context.Context) (Metrics, error) {
	page, err := c.Get(ctx, "/metrics")
	return Metrics(page), err
}

// Sum adds up the series of a metric that have all the given labels, each
// written as name="value". It is -1 if there is no such series.
func (m Metrics) Sum(name string, labels ...string) float64 {
	sum := -1.0
	for line := range strings.Lines(string(m)) {
		series, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		lacks := func(label string) bool { return !strings.Contains(series, label) }
		if metric, _, _ := strings.Cut(series, "{"); metric == name && !slices.ContainsFunc(labels, lacks) {
			sum = max(sum, 0) + must(strconv.ParseFloat(value, 64))
		}
	}
	return sum
}
