package rig

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

func dieWithParent(attr *syscall.SysProcAttr, sig syscall.Signal) { attr.Pdeathsig = sig }

// RSS returns the bytes that the running program holds in memory.
func (p *Process) RSS() (int64, error) { return p.statusBytes("VmRSS:") }

// PeakRSS returns the most that RSS has been.
func (p *Process) PeakRSS() (int64, error) { return p.statusBytes("VmHWM:") }

func (p *Process) statusBytes(field string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(status), field)
	var kib int64
	if _, err := fmt.Sscan(value, &kib); err != nil {
		return 0, fmt.Errorf("read %s of process %d: %w", field, p.PID(), err)
	}
	return kib << 10, nil
}
