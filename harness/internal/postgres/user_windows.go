package postgres

import "syscall"

func unprivileged() *syscall.SysProcAttr { return nil }
