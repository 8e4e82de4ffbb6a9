// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"
)

// An outlet is a socket in the host's network that has a pass.
type outlet struct {
	net.Conn
	raw    syscall.RawConn
	worker *worker
	route  route
	errand errand
	permit permit
	ended  sync.Once
}

// An errand says for what an outlet is dialled.
type errand struct {
	inquiry
	// Whether what the outlet serves has been cut; and how to cut it. Either may be nil.
	isCut func() bool
	cut   func()
}

func (e errand) hasEnded() bool { return e.isCut != nil && e.isCut() }

// dialWithPass connects a socket that the monitor has allowed to talk to `peer`.
func (w *worker) dialWithPass(ctx context.Context, network string, i inquiry, peer netip.AddrPort) (conn net.Conn, given answer, err error) {
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		closed := raw.Control(func(fd uintptr) {
			if err = resetOnClose(int(fd)); err == nil {
				given, err = w.askForPass(i, fd, peer)
			}
		})
		return errors.Join(closed, err)
	}}
	for range 3 {
		// The kernel says this if the term has ended since the pass was given.
		if conn, err = dialer.DialContext(ctx, network, peer.String()); !errors.Is(err, syscall.EAGAIN) {
			break
		}
	}
	return conn, given, err
}

func (w *worker) openOutlet(ctx context.Context, network string, e errand, peer netip.AddrPort) (*outlet, error) {
	if !w.outlets.take() {
		return nil, w.record(e.inquiry, fmt.Sprintf("the run has %d connections to servers already", maxOutlets))
	}
	conn, given, err := w.dialWithPass(ctx, network, e.inquiry, peer)
	if err != nil {
		w.outlets.give()
		return nil, err
	}
	o := &outlet{Conn: conn, worker: w, route: route{e.caller, given.Destination}, errand: e}
	// It fails only for a nil socket.
	o.raw, _ = conn.(syscall.Conn).SyscallConn()
	o.permit.renew = func() error { return o.renew(peer, given) }
	o.permit.cut = func() {
		o.reset()
		if e.cut != nil {
			e.cut()
		}
	}
	if err = w.permits.hold(&o.permit, given.term); err == nil && e.hasEnded() {
		err = errChanged
	}
	if err != nil {
		o.reset()
		return nil, err
	}
	return o, nil
}

func (o *outlet) renew(peer netip.AddrPort, first answer) error {
	if o.errand.hasEnded() {
		return errChanged
	}
	i := inquiry{question: o.errand.question, isRenewal: true}
	var again answer
	var err error

	if o.raw.Control(func(fd uintptr) { again, err = o.worker.askForPass(i, fd, peer) }) != nil {
		return net.ErrClosed
	}
	// The server was verified by the old authority.
	if err == nil && i.method != "" && again.Ca != first.Ca {
		return errChanged
	}
	return err
}

func (o *outlet) Write(data []byte) (int, error) {
	count, err := o.Conn.Write(data)
	o.worker.tally.add(o.route, uint64(count))
	return count, err
}

// reset drops what has not been sent.
func (o *outlet) reset() {
	o.ended.Do(func() {
		o.Conn.Close()
		o.worker.permits.release(&o.permit)
		o.worker.outlets.give()
	})
}

// Close lets the kernel send the rest, unless it is closed because it was cut.
func (o *outlet) Close() error {
	if stream, ok := o.Conn.(*net.TCPConn); ok && !o.errand.hasEnded() {
		_ = stream.SetLinger(-1)
	}
	o.reset()
	return nil
}
