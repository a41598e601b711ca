package scratch

import "os"

// mine is always true, since each user has a temporary directory of their own.
func mine(os.FileInfo) bool { return true }
