package rig

import (
	"errors"
	"math/rand/v2"
	"net"
	"sync"
)

// These ports lie below the range from which the kernel serves ":0" and
// outgoing connections, so neither can take one while its server is down.
const firstPort, portCount = 20000, 12000

var claims struct {
	sync.Mutex
	held []*net.UDPConn
}

// FreeAddr reserves a loopback TCP address for as long as this process lives.
//
// The reservation is the UDP port of the same number: the kernel grants it to
// one caller among all processes, and takes it back when that one exits.
func FreeAddr() (*net.TCPAddr, error) {
	for range 1000 {
		addr := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: firstPort + rand.IntN(portCount)}
		claim, err := net.ListenUDP("udp4", &net.UDPAddr{IP: addr.IP, Port: addr.Port})
		if err != nil {
			continue
		}
		claims.Lock()
		claims.held = append(claims.held, claim)
		claims.Unlock()
		if probe, err := net.ListenTCP("tcp4", addr); err == nil {
			return addr, probe.Close()
		}
	}
	return nil, errors.New("no free port on 127.0.0.1")
}
