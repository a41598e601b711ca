package amqp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/redeliver/redeliver/internal/container"
	"github.com/redeliver/redeliver/internal/loopback"
	"github.com/redeliver/redeliver/internal/proc"
	"github.com/redeliver/redeliver/internal/scratch"
)

const (
	user         = "redeliver"
	defaultImage = "rabbitmq:4-management-alpine"
)

func startDocker(ctx context.Context) (*server, error) {
	password := rand.Text()
	box, err := container.Start(ctx, container.Spec{
		Image: cmp.Or(os.Getenv("REDELIVER_RABBITMQ_IMAGE"), defaultImage), Port: "5672", AdminPort: "15672",
		Env: map[string]string{"RABBITMQ_DEFAULT_USER": user, "RABBITMQ_DEFAULT_PASS": password},
	})
	if err != nil {
		return nil, err
	}
	s := own(box.Addr, box.AdminAddr, password)
	s.exited, s.stop = box.Exited, box.Remove
	return s, nil
}

// A node is the installed server, run with files, ports and a port mapper of its own.
type node struct {
	dir       *scratch.Dir
	processes []*proc.Process
	log       proc.Tail
}

func startLocal(context.Context) (*server, error) {
	program, err := installed()
	if err != nil {
		return nil, err
	}
	n := &node{}
	if n.dir, err = scratch.InMemory(256 << 20); err != nil {
		return nil, err
	}
	s, err := n.start(program)
	if err != nil {
		return nil, errors.Join(err, n.stop())
	}
	s.exited, s.stop, s.log = n.exited, n.stop, &n.log
	return s, nil
}

// installed passes over the wrapper that Linux packages put on PATH, which runs the system's own node.
func installed() (string, error) {
	for _, name := range []string{"/usr/lib/rabbitmq/bin/rabbitmq-server", "rabbitmq-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("rabbitmq-server is not installed")
}

func (n *node) start(program string) (*server, error) {
	var ports []string
	for len(ports) < 4 {
		port, err := loopback.FreePort()
		if err != nil {
			return nil, err
		}
		if p := strconv.Itoa(port); !slices.Contains(ports, p) {
			ports = append(ports, p)
		}
	}
	address, management, distribution, mapper, password := loopback.Host+":"+ports[0], ports[1], ports[2], ports[3], rand.Text()
	path := func(name string) string { return filepath.Join(n.dir.Path, name) }
	for name, content := range map[string]string{
		"env.conf": "",
		"plugins":  "[rabbitmq_management].",
		"rabbitmq.conf": strings.Join([]string{
			"listeners.tcp.default = " + address,
			"management.tcp.ip = " + loopback.Host, "management.tcp.port = " + management,
			"management_agent.disable_metrics_collector = true",
			"default_user = " + user, "default_pass = " + password,
			"handshake_timeout = 120000", // a busy machine can outlast the usual 10 s
			"disk_free_limit.absolute = 1MB", "log.console.level = error", "",
		}, "\n"),
	} {
		if err := os.WriteFile(path(name), []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "RABBITMQ_") || strings.HasPrefix(entry, "ERL_")
	})
	env = append(env, "HOME="+n.dir.Path, "ERL_CRASH_DUMP_SECONDS=0",
		"ERL_EPMD_ADDRESS="+loopback.Host, "ERL_EPMD_PORT="+mapper, "RABBITMQ_DIST_PORT="+distribution,
		// Every Erlang VM gets these, also those that the server runs in passing. Idle schedulers do not spin.
		"ERL_FLAGS=-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none",
		"RABBITMQ_NODENAME=redeliver@localhost", "RABBITMQ_LOGS=-", "RABBITMQ_LOG_BASE="+path("log"),
		"RABBITMQ_MNESIA_BASE="+path("data"), "RABBITMQ_CONF_ENV_FILE="+path("env.conf"),
		"RABBITMQ_CONFIG_FILE="+path("rabbitmq.conf"), "RABBITMQ_CONFIG_FILES="+path("conf.d"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+path("advanced.config"), "RABBITMQ_ENABLED_PLUGINS_FILE="+path("plugins"))
	// Left to the server, the port mapper would be a daemon that outlives it.
	for _, name := range []string{"epmd", program} {
		cmd := exec.Command(name) //nolint:gosec,noctx // an installed program, which stop ends
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = n.dir.Path, env, &n.log, &n.log
		p, err := proc.Start(cmd)
		if err != nil {
			return nil, err
		}
		n.processes = append(n.processes, p)
	}
	return own(address, loopback.Host+":"+management, password), nil
}

func (n *node) exited(context.Context) error {
	for _, p := range n.processes {
		select {
		case <-p.Done():
			return errors.New("the server stopped")
		default:
		}
	}
	return nil
}

func (n *node) stop() error {
	for _, p := range slices.Backward(n.processes) {
		p.Kill()
	}
	return n.dir.Remove()
}
