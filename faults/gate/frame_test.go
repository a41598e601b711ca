package gate

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"go.uber.org/goleak"

	"github.com/redeliver/redeliver/models"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type sink struct{ net.Conn }

func (sink) Write(b []byte) (int, error) { return len(b), nil }

func reading(input []byte) *session {
	return &session{
		gate: &Gate{statements: newStatements(nil)}, client: sink{}, in: bufio.NewReader(bytes.NewReader(input)),
		types: pgtype.NewMap(), prepared: map[string]*prepared{}, portals: map[string]portal{},
	}
}

func pipeline() []byte {
	return encode(nil,
		&pgproto3.Parse{Name: "s", Query: "UPDATE t SET n = $1", ParameterOIDs: []uint32{pgtype.Int4OID}},
		&pgproto3.Describe{ObjectType: 'S', Name: "s"}, &pgproto3.Flush{},
		&pgproto3.Parse{Query: "BEGIN"}, &pgproto3.Bind{}, &pgproto3.Execute{},
		&pgproto3.Bind{PreparedStatement: "s", ParameterFormatCodes: []int16{1}, Parameters: [][]byte{{0, 0, 1, 0}}},
		&pgproto3.Execute{}, &pgproto3.Close{ObjectType: 'P'}, &pgproto3.Sync{},
		&pgproto3.Query{String: "COMMIT"})
}

func TestUnits(t *testing.T) {
	s := reading(pipeline())
	for _, want := range []struct {
		fingerprint, arg string
		runs             bool
		last             byte
		replies          int
	}{
		{"update t set n = ?", "", false, 'H', 2},
		{"begin", "", true, 'E', 3},
		{"update t set n = ?", "256", true, 'S', 3},
		{"commit", "", true, 'Q', 0},
	} {
		u, err := s.readUnit()
		if err != nil {
			t.Fatal(err)
		}
		if u.fingerprint != want.fingerprint || u.runs != want.runs || u.last != want.last || u.replies != want.replies || want.arg != "" && u.args[0] != want.arg {
			t.Errorf("got %q %q runs=%v %c %d, want %+v", u.fingerprint, u.args, u.runs, u.last, u.replies, want)
		}
	}
}

// Whatever comes in, framing never panics, and the units are the input, in order.
func FuzzUnits(f *testing.F) {
	f.Add(pipeline())
	f.Add([]byte("Q\x7f\xff\xff\xffSELECT"))
	f.Add([]byte("B\x00\x00\x00\x04E\x00\x00\x00\x03"))
	f.Fuzz(func(t *testing.T, input []byte) {
		var framed []byte
		for s := reading(input); ; {
			u, err := s.readUnit()
			if err != nil {
				break
			}
			framed = append(framed, u.bytes...)
		}
		if !bytes.HasPrefix(input, framed) {
			t.Errorf("%q was framed as %q", input, framed)
		}
	})
}

func FuzzStartUp(f *testing.F) {
	hello := &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "u", "database": "d", "options": "-c a=b"}}
	f.Add(encode(nil, &pgproto3.SSLRequest{}, hello, &pgproto3.PasswordMessage{Password: "secret"}))
	f.Add(encode(nil, &pgproto3.CancelRequest{ProcessID: 1, SecretKey: make([]byte, 4)}))
	f.Fuzz(func(t *testing.T, input []byte) {
		s := reading(input)
		password, err := s.startUp()
		if _, chose := s.settings["database"]; chose || err == nil && !bytes.Contains(input, []byte(password)) {
			t.Errorf("%q gave the password %q and the settings %v", input, password, s.settings)
		}
	})
}

func TestLink(t *testing.T) {
	reply := bytes.Repeat([]byte("0123456789"), 20_000)
	for how, want := range map[string]int{
		models.Close: 0, models.Reset: 0, models.Timeout: 0, models.LimitData: 8 << 10,
		models.Latency: len(reply), models.Slicer: len(reply), models.Bandwidth: len(reply),
	} {
		gate, client := net.Pipe()
		go func() {
			if !link(gate, reply, how) {
				_ = gate.Close()
			}
		}()
		if got, _ := io.ReadAll(client); !bytes.Equal(got, reply[:want]) {
			t.Errorf("%s: %d bytes came through, want %d", how, len(got), want)
		}
	}
}
