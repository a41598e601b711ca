// Package container runs a throwaway server in Docker, published on loopback only.
package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"

	"github.com/redeliver/redeliver/internal/loopback"
	"github.com/redeliver/redeliver/internal/proc"
)

const (
	probeTimeout = 3 * time.Second
	// startTimeout includes pulling the image.
	startTimeout = 5 * time.Minute
)

// A Spec says what to run.
type Spec struct {
	Image string
	// Port is the TCP port that the server listens on inside, and AdminPort a second one, if any.
	Port, AdminPort string
	Command         []string
	Env             map[string]string
	// Memory is a directory to keep in memory, if any.
	Memory string
}

// A Container is a started container. Its server may not be ready yet.
type Container struct {
	// Addr and AdminAddr are the host and port that reach Port and AdminPort.
	Addr, AdminAddr string

	docker testcontainers.Container
	cancel func()
}

// Start pulls the image if need be and starts it.
func Start(ctx context.Context, spec Spec) (*Container, error) {
	if err := probe(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	ports, bindings := []string{spec.Port + "/tcp"}, network.PortMap{}
	if spec.AdminPort != "" {
		ports = append(ports, spec.AdminPort+"/tcp")
	}
	for _, port := range ports {
		bindings[network.MustParsePort(port)] = []network.PortBinding{{HostIP: netip.MustParseAddr(loopback.Host)}}
	}
	docker, err := testcontainers.Run(ctx, spec.Image,
		testcontainers.WithCmd(spec.Command...),
		testcontainers.WithEnv(spec.Env),
		testcontainers.WithExposedPorts(ports...),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.PortBindings = bindings
			host.ShmSize = 256 << 20
			if spec.Memory != "" {
				host.Tmpfs = map[string]string{spec.Memory: "rw,mode=1777"}
			}
		}))
	if docker == nil {
		return nil, fmt.Errorf("run %s: %w", spec.Image, err)
	}
	c := &Container{docker: docker, cancel: proc.RemoveContainerAtExit(docker.GetContainerID())}
	if err == nil {
		c.Addr, err = c.published(ctx, spec.Port)
	}
	if err == nil && spec.AdminPort != "" {
		c.AdminAddr, err = c.published(ctx, spec.AdminPort)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("run %s: %w", spec.Image, err), c.Exited(ctx), c.Remove())
	}
	return c, nil
}

func (c *Container) published(ctx context.Context, port string) (string, error) {
	mapped, err := c.docker.MappedPort(ctx, port+"/tcp")
	if err != nil {
		return "", err
	}
	return net.JoinHostPort(loopback.Host, mapped.Port()), nil
}

// Exited returns an error with the end of the container's log if it has stopped.
func (c *Container) Exited(ctx context.Context) error {
	if state, err := c.docker.State(ctx); err == nil && state.Running {
		return nil
	}
	var log proc.Tail
	if output, err := c.docker.Logs(ctx); err == nil {
		defer output.Close()
		_, _ = io.Copy(&log, output)
	}
	return fmt.Errorf("the container stopped: %s", &log)
}

// Exec runs a command inside the container.
func (c *Container) Exec(ctx context.Context, command ...string) error {
	status, _, err := c.docker.Exec(ctx, command)
	if err == nil && status != 0 {
		err = fmt.Errorf("%s: exit status %d", strings.Join(command, " "), status)
	}
	return err
}

// Remove kills and deletes the container.
func (c *Container) Remove() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	err := c.docker.Terminate(ctx, testcontainers.StopTimeout(0))
	if err == nil {
		c.cancel()
	}
	return err
}

// probe looks for an engine. testcontainers has no deadline of its own for
// that, and panics when there is none.
func probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	answer := make(chan error, 1)
	go func() {
		defer func() {
			if recover() != nil {
				answer <- errors.New("no Docker engine was found")
			}
		}()
		answer <- ping(ctx)
	}()
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the Docker engine did not answer within %v: %w", probeTimeout, ctx.Err())
	}
}

func ping(ctx context.Context) error {
	provider, err := testcontainers.NewDockerProvider()
	if err != nil {
		return fmt.Errorf("no Docker engine was found: %w", err)
	}
	defer provider.Close()
	if err := provider.Health(ctx); err != nil {
		return err
	}
	host, err := provider.DaemonHost(ctx)
	if err == nil && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("the Docker engine is at %s, whose loopback is out of reach; if it is this machine's, set TESTCONTAINERS_HOST_OVERRIDE=localhost", host)
	}
	return err
}
