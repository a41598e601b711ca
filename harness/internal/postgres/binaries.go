package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redeliver/redeliver/internal/loopback"
	"github.com/redeliver/redeliver/internal/proc"
	"github.com/redeliver/redeliver/internal/scratch"
)

const (
	// nobody runs the server when we are root, which Postgres refuses to be.
	nobody = 65534
	// memoryNeeded is the room below which the data goes to disk.
	memoryNeeded = 1 << 30
	// longestSocketDir leaves room for the socket's name within the shortest limit, that of macOS.
	longestSocketDir = 85
)

// A postmaster is a server run from a directory of binaries.
type postmaster struct {
	bin     string
	dir     *scratch.Dir
	durable bool

	distress distress

	mu      sync.Mutex
	process *proc.Process
	quit    func()
	log     *proc.Tail
}

func startBinaries(ctx context.Context, bin string, durable bool) (c *cluster, err error) {
	dir, err := scratch.InMemory(memoryNeeded)
	if err != nil {
		return nil, err
	}
	p := &postmaster{bin: bin, dir: dir, durable: durable, quit: func() {}}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.stop())
		}
	}()
	password := rand.Text()
	if err := p.initialize(ctx, password); err != nil {
		return nil, err
	}
	for range 3 { // another process may take the port first
		if c, err = p.startAnywhere(ctx, password); err == nil || ctx.Err() != nil {
			break
		}
	}
	return c, err
}

func (p *postmaster) initialize(ctx context.Context, password string) (err error) {
	passwordFile := filepath.Join(p.dir.Path, "password")
	if err := os.WriteFile(passwordFile, []byte(password), 0o600); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		if err := p.dir.Give(nobody, nobody); err != nil {
			return err
		}
	}
	// Only we can reach the socket, so it needs no password. Plain C would leave lower() blind beyond ASCII.
	for _, locale := range []string{"C.UTF-8", "en_US.UTF-8", "C"} {
		if err := p.launch("initdb", "--username", superuser, "--pwfile", passwordFile, "--auth-local=trust",
			"--auth-host=scram-sha-256", "--encoding=UTF8", "--locale", locale, "--no-sync"); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.process.Done():
		}
		if p.process.Err() == nil {
			return nil
		}
		if err = fmt.Errorf("initdb: %w: %s", p.process.Err(), p.log); !strings.Contains(err.Error(), "invalid locale") {
			break
		}
	}
	return err
}

func (p *postmaster) startAnywhere(ctx context.Context, password string) (*cluster, error) {
	port, err := loopback.FreePort()
	if err != nil {
		return nil, err
	}
	c, err := ownCluster(net.JoinHostPort(loopback.Host, strconv.Itoa(port)), password)
	if err != nil {
		return nil, err
	}
	more := []string{"listen_addresses=" + loopback.Host, fmt.Sprint("port=", port), "unix_socket_directories="}
	if runtime.GOOS != "windows" {
		more = append(more, "dynamic_shared_memory_type=mmap") // in the data directory, so that none is left behind
		if len(p.dir.Path) <= longestSocketDir && !strings.Contains(p.dir.Path, ",") {
			more = append(more, "unix_socket_directories="+p.dir.Path)
			c.config.Host = p.dir.Path
		}
	}
	serve := func(ctx context.Context) error {
		if err := p.launch("postgres", settings(p.durable, more...)...); err != nil {
			return err
		}
		return c.await(ctx)
	}
	c.stop, c.exited, c.distress = p.stop, p.exited, &p.distress
	if p.durable {
		c.crash = func(ctx context.Context) error { return p.crash(ctx, serve) }
	}
	return c, serve(ctx)
}

// launch starts one of the binaries on the data directory, in place of the last.
func (p *postmaster) launch(program string, args ...string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.quit()
	cmd := exec.Command(filepath.Join(p.bin, program), append([]string{"-D", filepath.Join(p.dir.Path, "data")}, args...)...)
	cmd.Dir = p.dir.Path
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") }), "LC_ALL=C", "TZ=UTC")
	cmd.SysProcAttr = unprivileged()
	log := new(proc.Tail)
	cmd.Stdout = io.MultiWriter(log, &p.distress)
	cmd.Stderr = cmd.Stdout
	process, err := proc.Start(cmd)
	if errors.Is(err, os.ErrPermission) && os.Geteuid() == 0 {
		return fmt.Errorf("%w (PostgreSQL will not run as root, so the user nobody must be able to reach it and %s)", err, p.dir.Path)
	}
	if err != nil {
		return err
	}
	// SIGKILL would leak a System V segment, of which a machine has few.
	p.process, p.quit, p.log = process, process.Quittable(), log
	return nil
}

func (p *postmaster) exited(context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.process.Done():
		return fmt.Errorf("postgres exited: %s", p.log)
	default:
		return nil
	}
}

func (p *postmaster) crash(ctx context.Context, serve func(context.Context) error) (err error) {
	p.mu.Lock()
	p.process.Kill()
	p.mu.Unlock()
	// Postgres will not start until the last of the old backends is gone.
	for pause := 10 * time.Millisecond; pause < 10*time.Second; pause *= 2 {
		if err = serve(ctx); err == nil || ctx.Err() != nil {
			break
		}
		time.Sleep(pause)
	}
	return err
}

func (p *postmaster) stop() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.quit()
	return p.dir.Remove()
}
