package postgres

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/redeliver/redeliver/internal/loopback"
	"github.com/redeliver/redeliver/internal/testenv"
)

func TestADockerEngineThatHangsIsGivenUpOn(t *testing.T) {
	if os.Getenv("POSTGRES_TEST_HUNG") != "" {
		_, err := Open(t.Context(), "docker")
		wantError(t, err, "did not answer")
		return
	}
	t.Parallel()
	silent := must(loopback.Listen())(t)
	defer silent.Close()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$") // testcontainers looks for an engine once a process
	cmd.Env = append(os.Environ(), "POSTGRES_TEST_HUNG=1", "HOME="+t.TempDir(), "DOCKER_HOST=tcp://"+silent.Addr().String())
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestDocker(t *testing.T) {
	testenv.Docker(t)
	t.Setenv("REDELIVER_POSTGRES", "")
	s := opened(t, Open, "")
	published := publishedPorts(t)
	if want := net.JoinHostPort("127.0.0.1", fmt.Sprint(s.cluster.config.Port)); !strings.Contains(published, want+"->5432") {
		t.Errorf("published %s, want %s", published, want)
	}
	checkOwned(t, s, "docker")
}

func TestDockerCrash(t *testing.T) {
	testenv.Docker(t)
	checkCrash(t, opened(t, OpenDurable, "docker"))
}

func TestDockerContainerGoesWithAKilledRun(t *testing.T) {
	testenv.Docker(t)
	if os.Getenv("POSTGRES_TEST_VICTIM") != "" {
		fmt.Printf("127.0.0.1:%d->", opened(t, Shared, "docker").cluster.config.Port)
		_ = must(os.FindProcess(os.Getpid()))(t).Kill()
		select {}
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "POSTGRES_TEST_VICTIM=1")
	port, _ := cmd.Output()
	if !strings.HasSuffix(string(port), "->") {
		t.Fatalf("no server was started: %s", port)
	}
	eventually(t, "the container's removal", func() bool { return !strings.Contains(publishedPorts(t), string(port)) })
}

func TestDockerWithoutTheImageGivesWayToBinaries(t *testing.T) {
	testenv.Docker(t)
	needBinaries(t)
	t.Setenv("REDELIVER_POSTGRES", "")
	t.Setenv("REDELIVER_POSTGRES_IMAGE", fmt.Sprintf("127.0.0.1:%d/postgres", must(loopback.FreePort())(t)))
	checkOwned(t, opened(t, Open, ""), "local")
}

func publishedPorts(t *testing.T) string {
	return string(must(exec.Command("docker", "ps", "--format", "{{.Ports}}").Output())(t))
}
