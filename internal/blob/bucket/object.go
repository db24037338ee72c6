package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Open implements [blob.Store], with one GET.
func (s *Store) Open(ctx context.Context, key string) (io.ReadSeekCloser, int64, error) {
	answer, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.name, Key: s.path(key)})
	if err != nil {
		return nil, 0, classify(err)
	}
	size := aws.ToInt64(answer.ContentLength)
	return &object{ctx: ctx, store: s, key: key, size: size, body: answer.Body}, size, nil
}

// Probe implements [blob.Store], with one HEAD.
func (s *Store) Probe(ctx context.Context, key string) (io.ReadSeekCloser, int64, error) {
	answer, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.name, Key: s.path(key)})
	if hasCode(err, "NotFound") {
		return s.Open(ctx, key) // Only a body tells a missing key from a missing bucket.
	}
	if err != nil {
		return nil, 0, classify(err)
	}
	size := aws.ToInt64(answer.ContentLength)
	return &object{ctx: ctx, store: s, key: key, size: size}, size, nil
}

// object reads through GETs. A Seek costs nothing until a Read finds that the
// open body is elsewhere.
type object struct {
	ctx    context.Context
	store  *Store
	key    string
	size   int64
	offset int64

	body       io.ReadCloser
	bodyOffset int64
	// fresh means that body is a new try, and has yielded nothing yet.
	fresh bool
}

func (o *object) Read(p []byte) (int, error) {
	if o.offset >= o.size {
		return 0, io.EOF
	}
	if o.body == nil || o.bodyOffset != o.offset {
		if err := o.request(); err != nil {
			return 0, err
		}
	}
	n, err := o.body.Read(p)
	o.offset += int64(n)
	o.bodyOffset, o.fresh = o.offset, o.fresh && n == 0
	if err == nil || o.offset == o.size {
		return n, nil
	}
	// S3 hangs up on a slow reader, so go on from here while that gets anywhere.
	if _ = o.Close(); o.fresh {
		return n, classify(err)
	}
	return n, nil
}

func (o *object) request() error {
	_ = o.Close()
	answer, err := o.store.client.GetObject(o.ctx, &s3.GetObjectInput{
		Bucket: &o.store.name, Key: o.store.path(o.key), Range: aws.String(fmt.Sprintf("bytes=%d-", o.offset)),
	})
	if err != nil {
		return classify(err)
	}
	if o.offset > 0 && !strings.HasPrefix(aws.ToString(answer.ContentRange), fmt.Sprintf("bytes %d-", o.offset)) {
		return classify(errors.Join(errors.New("the server ignored a Range"), answer.Body.Close()))
	}
	o.body, o.bodyOffset, o.fresh = answer.Body, o.offset, true
	return nil
}

func (o *object) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += o.offset
	case io.SeekEnd:
		offset += o.size
	}
	if offset < 0 {
		return 0, errors.New("seek before the start of an object")
	}
	o.offset = offset
	return offset, nil
}

func (o *object) Close() error {
	body := o.body
	if o.body = nil; body == nil {
		return nil
	}
	return body.Close()
}
