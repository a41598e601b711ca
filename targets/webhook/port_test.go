package webhook

import (
	"net"
	"testing"
)

func TestPortIsKept(t *testing.T) {
	p, err := reservePort()
	if err != nil {
		t.Fatal(err)
	}
	defer p.release()
	if second, err := net.ListenUDP("udp", &net.UDPAddr{IP: loopbacks()[0], Port: p.number}); err == nil {
		second.Close()
		t.Error("another run could take the lock")
	}
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopbacks()[0], Port: p.number})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if p.free() {
		t.Error("a port with a listener counts as free")
	}
}
