package amqp

import (
	"bytes"
	"testing"
)

func frame(kind uint8, channel uint16, payload []byte) []byte {
	return build(kind, channel, uint32(len(payload)), payload, uint8(frameEnd))
}

func TestInterleavedContentIsJoined(t *testing.T) {
	method, header := frame(frameMethod, 1, build(uint32(basicPublish))), frame(frameHeader, 1, build(uint32(60<<16), uint64(2), uint16(0)))
	a, b, other := frame(frameBody, 1, []byte("a")), frame(frameBody, 1, []byte("b")), frame(frameMethod, 2, build(uint32(basicAck)))
	r := commandReader{from: bytes.NewReader(build(method, header, a, other, b)), partial: map[uint16]*command{}}
	for _, want := range [][]byte{other, build(method, header, a, b)} {
		if c, err := r.read(); err != nil || !bytes.Equal(c.bytes(), want) {
			t.Fatalf("got %+v, %v, want %q", c, err, want)
		}
	}
}
