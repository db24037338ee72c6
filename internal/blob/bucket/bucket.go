// Package bucket is the blob store on S3 and compatible servers.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"mime"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/fault"
)

// Store is a [blob.Store] under one prefix of a bucket.
type Store struct {
	name, prefix string
	client       *s3.Client
	signer       *s3.PresignClient
}

func (s *Store) path(key string) *string { return aws.String(s.prefix + key) }

// Delete implements [blob.Store].
func (s *Store) Delete(ctx context.Context, key string) error {
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.name, Key: s.path(key)})
	if hasCode(err, "NoSuchKey") {
		return nil
	}
	return classify(err)
}

// List implements [blob.Store].
func (s *Store) List(ctx context.Context, prefix, after string) iter.Seq2[blob.Object, error] {
	return func(yield func(blob.Object, error) bool) {
		query := &s3.ListObjectsV2Input{Bucket: &s.name, Prefix: s.path(prefix)}
		if after != "" && after >= prefix {
			query.StartAfter = s.path(after)
		}
		for pages := s3.NewListObjectsV2Paginator(s.client, query); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(blob.Object{}, classify(err))
				return
			}
			for _, entry := range page.Contents {
				key, inside := strings.CutPrefix(aws.ToString(entry.Key), s.prefix)
				// SeaweedFS strays outside the query, and consoles make an object for each "folder".
				if !inside || !strings.HasPrefix(key, prefix) || key <= after || strings.HasSuffix(key, "/") {
					continue
				}
				if !yield(blob.Object{Key: key, Size: aws.ToInt64(entry.Size), Modified: aws.ToTime(entry.LastModified)}, nil) {
					return
				}
			}
		}
	}
}

// Sign implements [blob.Store]. It sends no request.
func (s *Store) Sign(ctx context.Context, key, filename string, lifetime time.Duration) (string, error) {
	signed, err := s.signer.PresignGetObject(ctx, &s3.GetObjectInput{
		Bucket: &s.name, Key: s.path(key),
		ResponseContentDisposition: aws.String(mime.FormatMediaType("attachment", map[string]string{"filename": filename})),
	}, s3.WithPresignExpires(lifetime))
	if err != nil {
		return "", classify(err)
	}
	return signed.URL, nil
}

// classify makes an outage of every failure but a missing key. A bucket that
// is gone or that refuses us says nothing about the object.
func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case hasCode(err, "NoSuchKey"):
		return fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	default:
		// Only as text: a missing credentials file must not read as a missing object.
		return fault.Unavailable.Because(errors.New(err.Error()), "the server cannot reach its storage; try again shortly")
	}
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && refusal.ErrorCode() == code
}
