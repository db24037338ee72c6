package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
)

const (
	dialTimeout = 3 * time.Second
	// defaultTimeout is how long a connection may move no byte.
	defaultTimeout = 10 * time.Second
	// credentialsMargin renews a role's credentials early, since a signed address ends with them.
	credentialsMargin = 5 * time.Minute
)

// settings are the query of a store's address.
type settings struct {
	region, endpoint, publicEndpoint string
	pathStyle                        bool
	timeout                          time.Duration
}

// Open returns the store at s3://bucket/prefix?endpoint=URL&region=R, with
// credentials from the usual AWS chain. It sends no request.
func Open(ctx context.Context, address *url.URL) (*Store, error) {
	if address.User != nil {
		return nil, errors.New("S3 credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not in the address")
	}
	if address.Host == "" || address.Port() != "" {
		return nil, errors.New("the address must be s3://bucket/prefix, with any server named by ?endpoint=URL")
	}
	given, err := parseSettings(address.RawQuery)
	if err != nil {
		return nil, err
	}
	shared, err := config.LoadDefaultConfig(ctx, config.WithRegion(given.region), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(httpClient(given.timeout)),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = credentialsMargin }))
	if err != nil {
		return nil, fmt.Errorf("read the AWS settings: %w", err)
	}
	if shared.Region == "" && given.endpoint == "" {
		return nil, errors.New("the bucket's region is unknown: add ?region=R to the address")
	}

	at := func(endpoint string) *s3.Client {
		return s3.NewFromConfig(shared, func(o *s3.Options) {
			o.Region = cmp.Or(o.Region, "us-east-1") // What servers without regions expect.
			if endpoint != "" {
				o.BaseEndpoint = &endpoint
			}
			o.UsePathStyle = given.pathStyle
			o.Retryer = retryer()
			// Many compatible servers refuse the SDK's optional checksums.
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		})
	}
	store := &Store{
		name:   address.Host,
		client: at(given.endpoint),
		signer: s3.NewPresignClient(at(cmp.Or(given.publicEndpoint, given.endpoint))),
	}
	if prefix := strings.Trim(address.Path, "/"); prefix != "" {
		store.prefix = prefix + "/"
	}
	return store, nil
}

func parseSettings(rawQuery string) (settings, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return settings{}, err
	}
	s := settings{pathStyle: query.Get("endpoint") != "", timeout: defaultTimeout}
	for name := range query {
		switch value := strings.TrimSpace(query.Get(name)); name {
		case "region":
			s.region = strings.ToLower(value)
		case "endpoint":
			s.endpoint, err = parseEndpoint(value)
		case "public_endpoint":
			s.publicEndpoint, err = parseEndpoint(value)
		case "path_style":
			s.pathStyle, err = strconv.ParseBool(value)
		case "timeout":
			if s.timeout, err = time.ParseDuration(value); err == nil && s.timeout <= 0 {
				err = errors.New("must be more than zero")
			}
		default:
			err = errors.New("the settings are endpoint, region, public_endpoint, path_style and timeout")
		}
		if err != nil {
			return s, fmt.Errorf("setting %q: %w", name, err)
		}
	}
	return s, nil
}

func parseEndpoint(value string) (string, error) {
	endpoint, err := url.Parse(strings.TrimRight(value, "/"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" {
		return "", errors.New("must be an address such as https://s3.example.com")
	}
	return endpoint.String(), nil
}

// retryer tries three times in quick succession, since a client is waiting. It
// keeps no budget, which an outage would leave spent.
func retryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return time.Duration(attempt) * 50 * time.Millisecond, nil
		})
		o.RateLimiter = ratelimit.None
		waitedEnough := retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			if errors.Is(err, os.ErrDeadlineExceeded) {
				return aws.FalseTernary
			}
			return aws.UnknownTernary
		})
		o.Retryables = append([]retry.IsErrorRetryable{waitedEnough}, o.Retryables...)
	})
}

func httpClient(timeout time.Duration) *awshttp.BuildableClient {
	dialer := &net.Dialer{Timeout: dialTimeout}
	return awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost = 256, 256
		t.IdleConnTimeout = timeout * 3 / 4 // An idle connection is waiting in Read too.
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{conn, timeout}, nil
		}
	})
}

// impatientConn fails when the server stays silent, however long a transfer
// that keeps moving may take.
type impatientConn struct {
	net.Conn
	timeout time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	c.extend()
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	c.extend()
	return c.Conn.Write(p)
}

func (c impatientConn) extend() {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // On a closed connection, the next call says so.
}
