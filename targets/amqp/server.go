package amqp

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/redeliver/redeliver/internal/loopback"
)

const requestTimeout = 30 * time.Second

// A server is a RabbitMQ on which we may create virtual hosts.
type server struct {
	uri        amqp091.URI
	management *url.URL
	// For a server that we started: exited says why it is gone, and stop ends it.
	exited func(context.Context) error
	stop   func() error
	log    fmt.Stringer

	deleting sync.WaitGroup
	mu       sync.Mutex
	leftOver []error
}

func openServer(ctx context.Context, spec, management string) (*server, error) {
	if strings.Contains(spec, "://") {
		return given(ctx, spec, management)
	}
	var causes string
	for _, way := range []struct {
		name  string
		start func(context.Context) (*server, error)
	}{{"docker", startDocker}, {"local", startLocal}} {
		if spec != "" && !strings.EqualFold(spec, way.name) {
			continue
		}
		s, err := way.start(ctx)
		if err == nil {
			if err = loopback.Await(ctx, s.ping, s.exited); err == nil {
				return s, nil
			}
			if err = errors.Join(err, s.stop()); s.log != nil {
				err = fmt.Errorf("%w\nIts last output:\n%s", err, s.log)
			}
		}
		causes += fmt.Sprintf("\n  %s: %v", way.name, err)
	}
	if causes == "" {
		return nil, errors.New("the RabbitMQ server must be an amqp:// URL, docker or local")
	}
	return nil, fmt.Errorf("no RabbitMQ could be started:%s\nInstall rabbitmq-server or Docker, or give a server's URL", causes)
}

// given never repeats a URL in an error, since it holds a password.
func given(ctx context.Context, spec, management string) (*server, error) {
	uri, err := amqp091.ParseURI(spec)
	if err != nil {
		return nil, errors.New("the RabbitMQ URL is not valid: write amqp://user:password@host:5672")
	}
	s := &server{uri: uri, management: &url.URL{Scheme: "http", Host: net.JoinHostPort(uri.Host, "15672")}}
	if uri.Scheme == "amqps" {
		s.management = &url.URL{Scheme: "https", Host: net.JoinHostPort(uri.Host, "15671")}
	}
	if management != "" {
		if s.management, err = url.Parse(management); err != nil || s.management.Host == "" {
			return nil, errors.New("the management URL is not valid: write http://host:15672")
		}
	}
	if err := s.ping(ctx); err != nil {
		return nil, fmt.Errorf("reaching RabbitMQ, with the management plugin and as an administrator: %w", err)
	}
	return s, nil
}

// own describes a server that we started on loopback.
func own(address, management, password string) *server {
	uri, _ := amqp091.ParseURI("amqp://" + user + ":" + password + "@" + address)
	return &server{uri: uri, management: &url.URL{Scheme: "http", Host: management}}
}

func (s *server) ping(ctx context.Context) error {
	if err := s.call(ctx, http.MethodGet, nil, nil, "whoami"); err != nil {
		return err
	}
	conn, err := s.dial(ctx)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (s *server) dial(ctx context.Context) (net.Conn, error) {
	address, dialer := net.JoinHostPort(s.uri.Host, strconv.Itoa(s.uri.Port)), &net.Dialer{Timeout: requestTimeout}
	if s.uri.Scheme == "amqps" {
		return (&tls.Dialer{NetDialer: dialer}).DialContext(ctx, "tcp", address)
	}
	return dialer.DialContext(ctx, "tcp", address)
}

// call makes one request of the management API, with in and out as JSON.
func (s *server) call(ctx context.Context, method string, in, out any, path ...string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return err
		}
	}
	target := s.management.JoinPath("api")
	for _, segment := range path {
		target = target.JoinPath(url.PathEscape(segment))
	}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), &body)
	if err != nil {
		return err
	}
	request.Close = true // nothing is left open
	request.Header.Set("Content-Type", "application/json")
	if target.User == nil {
		request.SetBasicAuth(s.uri.Username, s.uri.Password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 500))
		return fmt.Errorf("%s %s: %s %s", method, target.Path, response.Status, reason)
	}
	if out == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(out)
}

// deleteVhost works in the background, so that no trial waits for it.
func (s *server) deleteVhost(name string) {
	s.deleting.Go(func() {
		if err := s.call(context.Background(), http.MethodDelete, nil, nil, "vhosts", name); err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.leftOver = append(s.leftOver, fmt.Errorf("the virtual host %s is left over: %w", name, err))
		}
	})
}

func (s *server) close() error {
	if s.stop != nil {
		defer s.deleting.Wait()
		return s.stop()
	}
	s.deleting.Wait()
	return errors.Join(s.leftOver...)
}
