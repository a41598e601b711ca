package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/redeliver/redeliver/internal/container"
	"github.com/redeliver/redeliver/internal/loopback"
	"github.com/redeliver/redeliver/internal/proc"
	"github.com/redeliver/redeliver/internal/scratch"
)

const (
	defaultImage = "redis:7-alpine"
	// maxMemory makes a runaway consumer's writes fail before the machine does.
	maxMemory = "1gb"
)

func (s *Server) startInstalled(ctx context.Context) error {
	program, err := exec.LookPath("redis-server")
	if err != nil {
		if program, err = exec.LookPath("valkey-server"); err != nil {
			return errors.New("neither redis-server nor valkey-server is on PATH")
		}
	}
	dir, err := scratch.New() // Redis would load a dump.rdb from where it runs
	if err != nil {
		return err
	}
	for range 3 { // another process may take the port first
		var process *proc.Process
		if process, err = s.launch(ctx, program, dir.Path); err == nil {
			s.stop = func() error { process.Kill(); return dir.Remove() }
			return nil
		}
	}
	return errors.Join(err, dir.Remove())
}

func (s *Server) launch(ctx context.Context, program, dir string) (*proc.Process, error) {
	port, err := loopback.FreePort()
	if err != nil {
		return nil, err
	}
	s.addr = net.JoinHostPort(loopback.Host, strconv.Itoa(port))
	var log proc.Tail
	cmd := exec.Command(program, "-") // on a command line, other users could read the password
	cmd.Stdin = strings.NewReader(fmt.Sprintf("bind %s\nport %d\nrequirepass %s\nmaxmemory %s\nsave \"\"\n", loopback.Host, port, s.password, maxMemory))
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &log, &log
	process, err := proc.Start(cmd)
	if err != nil {
		return nil, err
	}
	err = loopback.Await(ctx, s.ping, func(context.Context) error {
		select {
		case <-process.Done():
			return fmt.Errorf("%s exited: %s", program, &log)
		default:
			return nil
		}
	})
	if err != nil {
		process.Kill()
		return nil, err
	}
	return process, nil
}

func (s *Server) startContainer(ctx context.Context) error {
	box, err := container.Start(ctx, container.Spec{
		Image:   cmp.Or(os.Getenv("REDELIVER_REDIS_IMAGE"), defaultImage),
		Port:    "6379",
		Command: []string{"--requirepass", s.password, "--maxmemory", maxMemory, "--save", ""},
	})
	if err != nil {
		return err
	}
	s.addr, s.stop = box.Addr, box.Remove
	if err := loopback.Await(ctx, s.ping, box.Exited); err != nil {
		return errors.Join(err, box.Remove())
	}
	return nil
}

func (s *Server) ping(ctx context.Context) error { return s.do(ctx, "PING") }
