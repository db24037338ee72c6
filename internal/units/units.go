// Package units reads and writes durations and sizes as people type them.
package units

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xhit/go-str2duration/v2"
)

// Duration is a Go duration that also knows "d" for days. It is never negative.
type Duration time.Duration

// UnmarshalText reads forms such as "90s", "72h" and "7d".
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := str2duration.ParseDuration(strings.ToLower(strings.Join(strings.Fields(string(text)), "")))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration such as 90s, 72h or 7d", text)
	}
	*d = Duration(parsed)
	return nil
}

// MarshalText writes the form of [Duration.String].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d Duration) String() string {
	const day = 24 * time.Hour
	if days := time.Duration(d) / day; days > 0 {
		text := fmt.Sprintf("%dd", days)
		if rest := time.Duration(d) % day; rest > 0 {
			text += Duration(rest).String()
		}
		return text
	}
	return str2duration.String(time.Duration(d))
}

// Bytes is a size.
type Bytes int64

// UnmarshalText reads forms such as "1024", "5GiB" and "20 MB".
func (b *Bytes) UnmarshalText(text []byte) error {
	parsed, err := humanize.ParseBytes(strings.TrimSpace(string(text)))
	// The parser drops commas, and would read 1,5GiB as 15 GiB.
	if err != nil || parsed > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size such as 1024, 20MB or 5GiB", text)
	}
	*b = Bytes(parsed)
	return nil
}

func (b Bytes) String() string { return humanize.IBytes(uint64(max(b, 0))) }
