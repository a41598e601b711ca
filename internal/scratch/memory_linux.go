package scratch

import "syscall"

// memory returns a file system in memory that has size bytes free.
func memory(size uint64) (string, bool) {
	const shm = "/dev/shm"
	var fs syscall.Statfs_t
	return shm, syscall.Statfs(shm, &fs) == nil && fs.Bavail*uint64(fs.Bsize) >= size
}
