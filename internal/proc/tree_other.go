//go:build unix && !linux

package proc

// freeze finds nothing without /proc: only the process group is killed.
func (t *tree) freeze() []int { return nil }

// awaitExit cannot wait without reaping here.
func (t *tree) awaitExit() bool { return false }
