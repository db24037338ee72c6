// Package db holds the queries, which sqlc generates from ../queries.
package db

import "time"

// Time is an instant in milliseconds since 1970. Zero means never.
type Time int64

// Now returns the current instant.
func Now() Time { return At(time.Now()) }

// At converts t, keeping a zero time zero.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMilli())
}

// Time is the inverse of [At], in UTC.
func (t Time) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(t)).UTC()
}

// OrNil is like [Time.Time], with nil for never.
func (t Time) OrNil() *time.Time {
	if t == 0 {
		return nil
	}
	return new(t.Time())
}
