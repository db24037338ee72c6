package upstream

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"code.dny.dev/ssrf"
)

const dialTimeout = 10 * time.Second

var (
	hostName = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?$`)
	public   = ssrf.New()
)

// Guard keeps a remote repository from reaching into the server's own network.
// It admits public addresses, and those that the operator names.
type Guard struct {
	hosts    []string
	prefixes []netip.Prefix
}

// NewGuard reads the host names, addresses and CIDRs that are allowed although private.
func NewGuard(allow []string) (*Guard, error) {
	var g Guard
	for _, entry := range allow {
		entry = foldHost(strings.TrimSpace(entry))
		if prefix, err := netip.ParsePrefix(entry); err == nil {
			g.prefixes = append(g.prefixes, prefix)
		} else if address, err := netip.ParseAddr(strings.Trim(entry, "[]")); err == nil {
			g.prefixes = append(g.prefixes, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
		} else if hostName.MatchString(entry) {
			g.hosts = append(g.hosts, entry)
		} else if entry != "" {
			return nil, fmt.Errorf("--upstream-allow takes host names, addresses and CIDRs, without a scheme or port; %q is none", entry)
		}
	}
	return &g, nil
}

func foldHost(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// Check fails unless host, which resolved to address, may be reached.
func (g *Guard) Check(host string, address netip.Addr) error {
	address = address.Unmap().WithZone("")
	allowed := slices.Contains(g.hosts, foldHost(host)) ||
		slices.ContainsFunc(g.prefixes, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
	if allowed || public.SafeAddr(address) == nil {
		return nil
	}
	return fmt.Errorf("%s is not a public address, and --upstream-allow does not name it", address)
}

// dial checks the address that is really connected to, so a name cannot
// resolve one way for the check and another for the connection.
func (g *Guard) dial(ctx context.Context, network, target string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(target)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		peer, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return g.Check(host, peer.Addr())
	}}
	return dialer.DialContext(ctx, network, target)
}

// checkProxied is for a host that a proxy will connect to. A name that only the
// proxy can resolve is left to the proxy's own rules.
func (g *Guard) checkProxied(ctx context.Context, resolve resolver, host string) error {
	addresses, _ := resolve(ctx, "ip", host)
	for _, address := range addresses {
		if err := g.Check(host, address); err != nil {
			return err
		}
	}
	return nil
}

type resolver func(ctx context.Context, network, host string) ([]netip.Addr, error)
