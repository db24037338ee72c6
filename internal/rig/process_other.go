//go:build !linux

package rig

import (
	"errors"
	"syscall"
)

// Only Linux can tie a child's life to its parent's.
func dieWithParent(*syscall.SysProcAttr, syscall.Signal) {}

// RSS is measured on Linux only.
func (*Process) RSS() (int64, error) { return 0, errors.ErrUnsupported }

// PeakRSS is measured on Linux only.
func (*Process) PeakRSS() (int64, error) { return 0, errors.ErrUnsupported }
