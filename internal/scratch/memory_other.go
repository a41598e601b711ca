//go:build !linux

package scratch

func memory(uint64) (string, bool) { return "", false }
