package webhook

import (
	"errors"
	"math/rand/v2"
	"net"
	"syscall"
)

// Ports come from below the ranges that systems hand out by themselves, so that
// no outgoing connection takes one while its server is still starting.
const (
	firstPort = 15000
	portCount = 15000
)

// A port is a TCP port kept for one server. The UDP port of the same number is
// held as a lock: it keeps other instances and other runs away, and dies with us.
type port struct {
	number int
	lock   *net.UDPConn
}

// loopbacks are the addresses that a server on "localhost" may have chosen.
func loopbacks() []net.IP { return []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback} }

func reservePort() (port, error) {
	var err error
	for range 200 {
		p := port{number: firstPort + rand.IntN(portCount)}
		if p.lock, err = net.ListenUDP("udp", &net.UDPAddr{IP: loopbacks()[0], Port: p.number}); err != nil {
			continue
		}
		if p.free() {
			return p, nil
		}
		p.release()
	}
	return port{}, errors.Join(errors.New("found no free port for the server"), err)
}

// free binds the port as the source of a connection to port 0, which cannot
// succeed. Listening would not do: it overlooks sockets in TIME_WAIT, which stop
// a server that does not set SO_REUSEADDR.
func (p port) free() bool {
	const windowsInUse = syscall.Errno(10048)
	for _, ip := range loopbacks() {
		_, err := net.DialTCP("tcp", &net.TCPAddr{IP: ip, Port: p.number}, &net.TCPAddr{IP: ip})
		if errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, windowsInUse) {
			return false
		}
	}
	return true
}

func (p port) release() { _ = p.lock.Close() }
