// SPDX-License-Identifier: Apache-2.0

package main

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"citadel/build/go/wire"
)

// How often connections are looked at in the time for which they may be idle.
const idleChecks = 8

// A visit is one connection from the job.
type visit struct {
	net.Conn
	raw    syscall.RawConn
	worker *worker
	// Where it is going, and for whom.
	inquiry
	// Read gives these first.
	unread []byte
	// The checks since it last carried anything.
	idle  atomic.Int32
	ended sync.Once
	// Called at its end, unless a request has come by then. May be nil.
	ifUnused atomic.Pointer[func()]
	// The server's side, if it is a stream.
	joined atomic.Pointer[outlet]
}

func (w *worker) identify(conn *net.TCPConn) (*visit, error) {
	peer := conn.LocalAddr().(*net.TCPAddr).AddrPort()
	v := &visit{Conn: conn, worker: w}
	v.address, v.port = peer.Addr().Unmap(), peer.Port()
	if isMadeUp(v.address) {
		v.name = w.names.at(v.address)
	}
	// These fail only for a socket that is nil or closed.
	v.raw, _ = conn.SyscallConn()
	_ = v.raw.Control(func(fd uintptr) { v.socket = uint32(fd) })

	outcome, err := w.kernel.run(&wire.Errand{Kind: wire.ErrandKind_ERRAND_KIND_IDENTIFY, Socket: v.socket})
	v.caller = outcome.GetCaller()
	return v, err
}

func (w *worker) admit(conn *net.TCPConn) {
	v, err := w.identify(conn)
	if err == nil && !w.connections.take() {
		err = fmt.Errorf("the run has %d connections open already", maxConnections)
		_ = w.record(v.inquiry, err.Error())
	}
	if err != nil {
		conn.Close()
		return
	}
	w.visits.Store(v, nil)
	go v.serve()
}

func (v *visit) serve() {
	switch {
	case v.port == dnsPort:
		v.worker.names.serveStream(v)
	case !isMadeUp(v.address):
		v.serveAddress()
	case v.name != "":
		v.serveName()
	case netip.AddrPortFrom(v.address, v.port) == authorityPlace:
		v.serveAuthority()
	case netip.AddrPortFrom(v.address, v.port) == javaStorePlace:
		v.serveJavaStore()
	default:
		_ = v.worker.record(v.inquiry, "the gateway gave that address to no name; the program must look its name up again")
		v.reset()
	}
}

func (v *visit) Read(room []byte) (int, error) {
	if len(v.unread) == 0 {
		v.idle.Store(0)
		return v.Conn.Read(room)
	}
	count := copy(room, v.unread)
	v.unread = v.unread[count:]
	return count, nil
}

func (v *visit) Write(data []byte) (int, error) {
	v.idle.Store(0)
	return v.Conn.Write(data)
}

// reset tells the job that the connection has failed.
func (v *visit) reset() {
	v.ended.Do(func() {
		if unused := v.ifUnused.Load(); unused != nil {
			(*unused)()
		}
		v.Conn.Close()
		v.worker.visits.Delete(v)
		v.worker.connections.give()
	})
}

func (v *visit) Close() error {
	_ = v.Conn.(*net.TCPConn).SetLinger(-1)
	v.reset()
	return nil
}

func (w *worker) cutIdle() {
	for range time.Tick(w.idle / idleChecks) {
		for key := range w.visits.Range {
			if v := key.(*visit); v.idle.Add(1) > idleChecks {
				if o := v.joined.Load(); o != nil {
					o.reset()
				}
				v.reset()
			}
		}
	}
}
