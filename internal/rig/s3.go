package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// Bucket is the one bucket of an [S3] server.
const Bucket = "larder"

var s3Credentials = aws.Credentials{AccessKeyID: "test", SecretAccessKey: "testsecret"}

// S3Env gives the AWS SDK the credentials of every [S3] server, and keeps it
// from a developer's own and from any metadata service.
var S3Env = []string{
	"AWS_ACCESS_KEY_ID=" + s3Credentials.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + s3Credentials.SecretAccessKey,
	"AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_DEFAULT_PROFILE=", "AWS_REGION=", "AWS_DEFAULT_REGION=",
	"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
}

// S3 is a SeaweedFS server with a temporary data folder.
type S3 struct {
	*Process

	// Endpoint is the server's URL.
	Endpoint string
	dir      string
}

// StorageURL returns the --storage-url of a prefix in [Bucket] at an endpoint.
func StorageURL(endpoint, prefix string) string {
	return fmt.Sprintf("s3://%s/%s?endpoint=%s", Bucket, prefix, endpoint)
}

// StartS3 starts a new server and makes its bucket.
func StartS3(ctx context.Context) (*S3, error) {
	weed, err := Tool("weed")
	if err != nil {
		return nil, err
	}
	args := []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=1024",
		"-volume.max=64", "-volume.minFreeSpace=0", "-filer", "-filer.localSocket=filer.sock",
		"-s3", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-s3.config=s3.json",
	}
	var addr *net.TCPAddr
	for port := range strings.FieldsSeq("master.port.grpc master.port volume.port.grpc volume.port filer.port.grpc filer.port s3.port.grpc s3.port") {
		if addr, err = FreeAddr(); err != nil {
			return nil, err
		}
		args = append(args, fmt.Sprintf("-%s=%d", port, addr.Port))
	}
	s := &S3{Endpoint: "http://" + addr.String()}
	if s.dir, err = os.MkdirTemp("", "larder-s3-"); err != nil {
		return nil, err
	}
	identities := fmt.Appendf(nil, `{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`,
		s3Credentials.AccessKeyID, s3Credentials.SecretAccessKey)
	if err = os.WriteFile(filepath.Join(s.dir, "s3.json"), identities, 0o600); err == nil {
		s.Process, err = Command{Path: weed, Args: args, Dir: s.dir}.Serve(ctx, func(ctx context.Context) error {
			// Some versions take one object, and then none for 15 s.
			return errors.Join(s.put(ctx, Bucket, ""), s.put(ctx, Bucket+"/first", "1"), s.put(ctx, Bucket+"/second", "2"))
		})
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	return s, nil
}

func (s *S3) put(ctx context.Context, path, body string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, s.Endpoint+"/"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	const unsigned = "UNSIGNED-PAYLOAD"
	request.Header.Set("X-Amz-Content-Sha256", unsigned)
	if err := v4.NewSigner().SignHTTP(ctx, s3Credentials, request, unsigned, "s3", "us-east-1", time.Now()); err != nil {
		return err
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusConflict {
		return &StatusError{Status: response.StatusCode, Body: "PUT " + path}
	}
	return nil
}

// Close ends the server and removes its data.
func (s *S3) Close() error {
	s.Kill()
	return os.RemoveAll(s.dir)
}
