package gate

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// The codes that a connection can open with, beside a protocol version.
const (
	cancelRequest = 80877102
	sslRequest    = 80877103
	gssRequest    = 80877104
)

// serve runs one client connection from its first byte to its end.
func (g *Gate) serve(client net.Conn) {
	defer func() { _ = client.Close() }()
	s := &session{
		gate: g, client: client, in: bufio.NewReader(client), status: idle, types: pgtype.NewMap(),
		prepared: map[string]*prepared{}, portals: map[string]portal{},
	}
	_ = client.SetDeadline(time.Now().Add(serverPatience))
	password, err := s.startUp()
	if err != nil {
		return
	}
	if !g.admit(s, password) {
		s.refuse("28P01", "wrong password, or this instance has been stopped: connect with DATABASE_URL as it is")
		return
	}
	defer g.dismiss(s)
	greeting, err := g.backends.greeting(s.settings)
	if err != nil {
		s.noBackend(err)
		return
	}
	hello := append(encode(nil, &pgproto3.AuthenticationOk{}), greeting...)
	hello = encode(hello,
		&pgproto3.BackendKeyData{ProcessID: s.key, SecretKey: make([]byte, 4)},
		&pgproto3.ReadyForQuery{TxStatus: idle})
	if _, err := client.Write(hello); err == nil {
		_ = client.SetDeadline(time.Time{})
		s.run()
	}
}

// startUp reads the client's settings and its password.
func (s *session) startUp() (password string, err error) {
	for {
		var header [8]byte
		if _, err := io.ReadFull(s.in, header[:]); err != nil {
			return "", err
		}
		size, code := binary.BigEndian.Uint32(header[:]), binary.BigEndian.Uint32(header[4:])
		if size < 8 || size > 10000 {
			return "", errFraming
		}
		body := make([]byte, size-8)
		if _, err := io.ReadFull(s.in, body); err != nil {
			return "", err
		}
		switch {
		case code == sslRequest || code == gssRequest:
			if _, err := s.client.Write([]byte("N")); err != nil {
				return "", err
			}
		case code == cancelRequest && len(body) >= 4:
			s.gate.cancel(binary.BigEndian.Uint32(body))
			return "", io.EOF
		case code>>16 == 3:
			return s.askPassword(body, code)
		default:
			return "", errFraming
		}
	}
}

func (s *session) askPassword(parameters []byte, version uint32) (string, error) {
	s.settings = settings{}
	var unknown []string
	for len(parameters) > 1 {
		var name, value []byte
		name, parameters = cstring(parameters)
		value, parameters = cstring(parameters)
		switch name := string(name); {
		case strings.HasPrefix(name, "_pq_."):
			unknown = append(unknown, name)
		case name != "user" && name != "database": // whatever it asks for, it gets our database
			s.settings[name] = string(value)
		}
	}
	var ask []byte
	if version != pgproto3.ProtocolVersion30 || len(unknown) > 0 {
		ask = encode(ask, &pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: unknown})
	}
	if _, err := s.client.Write(encode(ask, &pgproto3.AuthenticationCleartextPassword{})); err != nil {
		return "", err
	}
	if header, err := s.in.Peek(3); err != nil || !bytes.Equal(header, []byte("p\x00\x00")) {
		return "", errFraming
	}
	m, err := readMessage(s.in, nil)
	if err != nil {
		return "", err
	}
	password, _ := cstring(message(m).body())
	return string(password), nil
}

func (g *Gate) admit(s *session, password string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	l, ok := g.logins[password]
	if !ok {
		return false
	}
	for s.login = l; s.key == 0 || g.sessions[s.key] != nil; {
		s.key = rand.Uint32() >> 1
	}
	g.sessions[s.key], l.door.sessions[s] = s, true
	l.door.used.Store(true)
	l.door.serving.Add(1)
	return true
}

func (g *Gate) dismiss(s *session) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.sessions, s.key)
	delete(s.door.sessions, s)
	s.door.serving.Done()
}

// cancel acts on a CancelRequest.
func (g *Gate) cancel(key uint32) {
	g.mu.Lock()
	s := g.sessions[key]
	g.mu.Unlock()
	if s != nil {
		s.interrupt(cancelled)
	}
}

func (s *session) refuse(code, text string) {
	_, _ = s.client.Write(encode(nil, failure("FATAL", code, text)))
}

// noBackend tells the client that it gets no backend. That is its own doing
// only if the server disliked its settings.
func (s *session) noBackend(err error) {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && (strings.HasPrefix(e.Code, "22") || strings.HasPrefix(e.Code, "42")) {
		s.refuse(e.Code, e.Message)
		return
	}
	s.gate.fail(err)
	s.refuse("53300", "redeliver could not get a connection to Postgres")
}

func failure(severity, code, text string) *pgproto3.ErrorResponse {
	return &pgproto3.ErrorResponse{Severity: severity, SeverityUnlocalized: severity, Code: code, Message: text}
}
