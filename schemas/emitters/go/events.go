// Package events writes dranet-sidecar's event log, version 1. Copy this file into your driver.
//
// A hook only puts its events on a queue. If the disk is full or slow, events are dropped
// and the hook goes on.
package events

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	queueSize      = 8192
	keptFiles      = 3
	maxErrorLength = 2048
)

// Pod names a call's pod. Name is "namespace/name". Any field may be empty.
type Pod struct {
	UID            string `json:"pod_uid,omitempty"`
	Name           string `json:"pod,omitempty"`
	RuntimeHandler string `json:"runtime_handler,omitempty"`
}

// Claim names a claim. Name is "namespace/name". Reason is an optional word for a failure.
type Claim struct {
	UID     string   `json:"claim_uid"`
	Name    string   `json:"claim"`
	Devices []string `json:"devices,omitempty"`
	Reason  string   `json:"reason,omitempty"`
}

type event struct {
	Time    time.Time `json:"time"`
	Event   string    `json:"event"`
	ID      string    `json:"id,omitempty"`
	Hook    string    `json:"hook,omitempty"`
	Status  string    `json:"status,omitempty"`
	Seconds *float64  `json:"duration_seconds,omitempty"`
	Error   string    `json:"error,omitempty"`
	Pod
	*Claim
	flushed chan struct{}
}

// Log is safe for use by many goroutines.
type Log struct {
	path     string
	maxBytes int64
	queue    chan event
	calls    atomic.Uint64
	dropped  atomic.Uint64
}

// Open starts a log that rotates at maxBytes, and records that the driver started.
func Open(path string, maxBytes int64) *Log {
	l := &Log{path: path, maxBytes: maxBytes, queue: make(chan event, queueSize)}
	l.put(event{Event: "driver_start"})
	go l.write()
	return l
}

// Dropped is the number of events that were not written.
func (l *Log) Dropped() uint64 { return l.dropped.Load() }

// RuntimeDisconnected records that the container runtime dropped the driver's NRI connection.
// Call it from the stub's OnClose, unless the driver is shutting down.
func (l *Log) RuntimeDisconnected() { l.put(event{Event: "runtime_disconnect"}) }

// Flush waits until the queue is written, or until the timeout. Call it before exiting.
func (l *Log) Flush(timeout time.Duration) {
	flushed, giveUp := make(chan struct{}), time.After(timeout)
	select {
	case l.queue <- event{flushed: flushed}:
		select {
		case <-flushed:
		case <-giveUp:
		}
	case <-giveUp:
	}
}

// Call is one call of a hook. It belongs to one goroutine.
type Call struct {
	log         *Log
	id, hook    string
	status      string
	began, mark time.Time
}

// Start records that a hook began.
func (l *Log) Start(hook string, pod Pod) *Call {
	id, now := strconv.FormatUint(l.calls.Add(1), 10), time.Now()
	l.put(event{Event: "hook_start", ID: id, Hook: hook, Pod: pod})
	return &Call{log: l, id: id, hook: hook, status: "success", began: now, mark: now}
}

// Noop says that the pod has none of this driver's devices.
func (c *Call) Noop() { c.status = "noop" }

// Result records one claim, timed from the result before it. A failed claim fails the call.
func (c *Call) Result(claim Claim, pod Pod, err error) {
	claim.Devices = append([]string(nil), claim.Devices...)
	result := c.outcome("claim_result", "success", c.mark, err)
	result.Claim, result.Pod, c.mark = &claim, pod, time.Now()
	if err != nil {
		c.status = "failed"
	}
	c.log.put(result)
}

// End records that the hook returned. It takes a pointer, so that it can be deferred.
func (c *Call) End(err *error) {
	var returned error
	if err != nil {
		returned = *err
	}
	c.log.put(c.outcome("hook_end", c.status, c.began, returned))
}

func (c *Call) outcome(kind, status string, since time.Time, err error) event {
	seconds := time.Since(since).Seconds()
	e := event{Event: kind, ID: c.id, Hook: c.hook, Status: status, Seconds: &seconds}
	if err != nil {
		e.Status, e.Error = "failed", fmt.Sprintf("%.*s", maxErrorLength, err)
	}
	return e
}

func (l *Log) put(e event) {
	e.Time = time.Now().UTC()
	select {
	case l.queue <- e:
	default:
		l.dropped.Add(1)
	}
}

func (l *Log) write() {
	var file *os.File
	var size int64
	for e := range l.queue {
		if e.flushed != nil {
			close(e.flushed)
			continue
		}
		line, _ := json.Marshal(e)
		line = append(line, '\n')
		if file == nil {
			if file, size = l.open(); size > 0 {
				// The file may end in half a line, from a crash or a full disk.
				line = append([]byte{'\n'}, line...)
			}
		}
		written, err := file.Write(line) // a nil file gives an error too
		if err != nil {
			l.dropped.Add(1)
		}
		if size += int64(written); err != nil || size >= l.maxBytes {
			file.Close()
			file = nil
		}
	}
}

func (l *Log) open() (*os.File, int64) {
	os.MkdirAll(filepath.Dir(l.path), 0o755)
	if info, err := os.Stat(l.path); err == nil && info.Size() >= l.maxBytes {
		for n := keptFiles; n > 1; n-- {
			os.Rename(fmt.Sprintf("%s.%d", l.path, n-1), fmt.Sprintf("%s.%d", l.path, n))
		}
		os.Rename(l.path, l.path+".1")
	}
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return nil, 0
	}
	size, _ := file.Seek(0, 2)
	return file, size
}
