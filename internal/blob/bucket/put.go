package bucket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/fault"
)

const (
	// S3 takes at most 10,000 parts, each of 5 MiB to 5 GiB but for the last.
	maxParts      = 10_000
	usualPartSize = 8 << 20
	// partsInFlight are sent while one more is filled.
	partsInFlight = 2
)

// partSize returns the size of the part that follows so many others. An
// object's size is unknown until its end, so parts stay small and equal up to
// 54 GiB, and then double every 500 to reach 546 GiB.
func partSize(earlier int) int { return usualPartSize << max(0, (earlier-6500)/500) }

// Put implements [blob.Store]. An object of up to one part takes one request.
func (s *Store) Put(ctx context.Context, key string, content io.WriterTo) error {
	u := &upload{store: s, path: s.path(key), spare: make(chan []byte, partsInFlight+1)}
	u.sending, u.ctx = errgroup.WithContext(ctx)
	u.sending.SetLimit(partsInFlight)

	_, err := content.WriteTo(u)
	if err == nil && u.id == nil {
		_, err = s.client.PutObject(u.ctx, &s3.PutObjectInput{Bucket: &s.name, Key: u.path, Body: bytes.NewReader(u.part)})
		err = classify(err)
	} else if err == nil {
		err = u.sendPart()
	}
	if sendErr := u.sending.Wait(); err == nil {
		err = sendErr
	}
	if u.id == nil {
		return err
	}
	if err == nil {
		err = u.complete(ctx)
	}
	if err != nil {
		_ = s.abort(context.WithoutCancel(ctx), u.path, u.id) // What this misses, AbortPuts finds.
	}
	return err
}

// upload is a writer that cuts a stream into parts.
type upload struct {
	ctx   context.Context // Ends when a part fails.
	store *Store
	path  *string
	id    *string // Set once there is more than one part.

	part    []byte
	spare   chan []byte
	sending *errgroup.Group
	sent    []*types.CompletedPart
}

func (u *upload) Write(p []byte) (written int, _ error) {
	for written < len(p) {
		if len(u.part) == partSize(len(u.sent)) {
			if err := u.sendPart(); err != nil {
				return written, err
			}
			u.part = u.emptyPart()
		}
		size := partSize(len(u.sent))
		n := min(len(p)-written, size-len(u.part))
		if needed := len(u.part) + n; needed > cap(u.part) && needed > size/8 {
			u.part = append(make([]byte, 0, size), u.part...) // The last growth, to no more than a part.
		}
		u.part = append(u.part, p[written:written+n]...)
		written += n
	}
	return written, nil
}

func (u *upload) emptyPart() []byte {
	select {
	case part := <-u.spare:
		return part[:0]
	default:
		return make([]byte, 0, partSize(len(u.sent)))
	}
}

// sendPart starts sending the current part, once there is room in flight.
func (u *upload) sendPart() error {
	s := u.store
	if u.ctx.Err() != nil {
		return classify(context.Cause(u.ctx))
	}
	if len(u.sent) == maxParts {
		return fault.TooLarge.Errorf("the size is past the 546 GiB that one upload to S3 can have")
	}
	if u.id == nil {
		begun, err := s.client.CreateMultipartUpload(u.ctx, &s3.CreateMultipartUploadInput{Bucket: &s.name, Key: u.path})
		if err != nil {
			return classify(err)
		}
		u.id = begun.UploadId
	}
	part, receipt := u.part, &types.CompletedPart{PartNumber: aws.Int32(int32(len(u.sent) + 1))}
	u.sent = append(u.sent, receipt)
	u.sending.Go(func() error {
		answer, err := s.client.UploadPart(u.ctx, &s3.UploadPartInput{
			Bucket: &s.name, Key: u.path, UploadId: u.id, PartNumber: receipt.PartNumber, Body: bytes.NewReader(part),
		})
		if err != nil {
			return classify(err)
		}
		receipt.ETag = answer.ETag
		u.spare <- part
		return nil
	})
	return nil
}

func (u *upload) complete(ctx context.Context) error {
	parts := make([]types.CompletedPart, len(u.sent))
	for i, receipt := range u.sent {
		parts[i] = *receipt
	}
	_, err := u.store.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &u.store.name, Key: u.path, UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	return classify(err)
}

func (s *Store) abort(ctx context.Context, path, id *string) error {
	_, err := s.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &s.name, Key: path, UploadId: id})
	if hasCode(err, "NoSuchUpload") {
		return nil
	}
	return classify(err)
}

// AbortPuts implements [blob.Store]. S3 keeps and bills the parts of an
// unfinished upload for ever.
func (s *Store) AbortPuts(ctx context.Context, before time.Time) (aborted int, failures error) {
	pages := s3.NewListMultipartUploadsPaginator(s.client, &s3.ListMultipartUploadsInput{Bucket: &s.name, Prefix: &s.prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return aborted, classify(err)
		}
		for _, unfinished := range page.Uploads {
			key, inside := strings.CutPrefix(aws.ToString(unfinished.Key), s.prefix)
			if made, ours := blob.MadeAt(key); !inside || !ours || !made.Before(before) {
				continue
			}
			if err := s.abort(ctx, unfinished.Key, unfinished.UploadId); err != nil {
				failures = errors.Join(failures, err)
			} else {
				aborted++
			}
		}
	}
	return aborted, failures
}
