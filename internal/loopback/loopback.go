// Package loopback opens ports that only this machine can reach.
package loopback

import "net"

// Host is the address that everything listens on.
const Host = "127.0.0.1"

// Listen listens on a port of the system's choosing.
func Listen() (*net.TCPListener, error) {
	return net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(Host)})
}

// FreePort returns a port for a child process to listen on. It was free a
// moment ago, so a start that fails is worth trying on another.
func FreePort() (int, error) {
	l, err := Listen()
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}
