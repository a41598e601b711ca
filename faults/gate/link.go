package gate

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"strings"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/stream"
	"github.com/rs/zerolog"

	"github.com/redeliver/redeliver/models"
)

// oneChunk is a size that a link passes on whole. Much larger chunks can lose bytes.
const oneChunk = 16 << 10

// link sends a reply to the client through a Toxiproxy link with the toxic
// that how names, and reports whether the link cut the connection.
//
// Each disturbed reply gets a link of its own. A toxic cannot tell its
// connection from others, adding one to a running link can hang, and healthy
// traffic is spared three goroutine hops each way.
func link(client net.Conn, reply []byte, how string) (cut bool) {
	toxic, attributes, cut := models.LimitData, `"bytes": 0`, true
	switch how {
	case models.Latency:
		toxic, attributes, cut = how, `"latency": 3`, false
	case models.Slicer:
		toxic, attributes, cut = how, fmt.Sprintf(`"average_size": %d, "delay": 10`, len(reply)/8+1), false
	case models.Bandwidth:
		toxic, attributes, cut = how, fmt.Sprintf(`"rate": %d`, len(reply)/3+1), false
	case models.Timeout:
		// It closes when the reply has ended. With a timer it could close before the reply had come.
		toxic, attributes = how, `"timeout": 0`
	case models.LimitData:
		attributes = fmt.Sprintf(`"bytes": %d`, min(len(reply), oneChunk)/2)
	case models.Reset:
		noLinger(client) // the reset_peer toxic sends FIN on an open connection
	}
	if cut {
		// A link that closes early leaks the goroutine that holds the next chunk.
		reply = reply[:min(len(reply), oneChunk)]
	}

	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, "gate", "", "")
	if _, err := proxy.Toxics.AddToxicJson(strings.NewReader(`{"type": "` + toxic + `", "attributes": {` + attributes + `}}`)); err != nil {
		panic(err) // the toxics are the constants above
	}
	end := &linkEnd{client: client, size: len(reply), cut: cut, closed: make(chan struct{})}
	source := io.LimitReader(bytes.NewReader(reply), int64(len(reply))) // without WriteTo it is read in chunks
	proxy.Toxics.StartLink(server, "reply", source, end, stream.Downstream)
	<-end.closed
	return cut
}

type linkEnd struct {
	client net.Conn
	size   int
	cut    bool
	closed chan struct{}
}

// Write never fails, so that the link always drains. The session meets the error itself.
func (e *linkEnd) Write(b []byte) (int, error) {
	_, _ = e.client.Write(b)
	return len(b), nil
}

// ReadFrom spares a short reply a large buffer. One smaller than a chunk would lose bytes.
func (e *linkEnd) ReadFrom(r io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{e}, r, make([]byte, min(e.size+1, 2*oneChunk)))
}

func (e *linkEnd) Close() error {
	defer close(e.closed)
	if e.cut {
		return e.client.Close()
	}
	return nil
}

// noLinger makes closing the connection send RST.
func noLinger(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
}
