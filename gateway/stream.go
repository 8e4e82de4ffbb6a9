// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	httpPort  = 80
	httpsPort = 443
)

// serveAddress carries a stream that a `connect:` row allows.
func (v *visit) serveAddress() {
	ctx, cancel := context.WithTimeout(context.Background(), openingTime)
	o, err := v.worker.openOutlet(ctx, "tcp", errand{inquiry: v.inquiry, cut: v.reset}, netip.AddrPortFrom(v.address, v.port))
	cancel()
	if err != nil {
		v.reset()
		return
	}
	v.join(o)
}

// serveName carries a stream that a `host:` row allows. Anything else may still hold requests.
func (v *visit) serveName() {
	quietly := v.inquiry
	quietly.quiet = true
	site, err := v.worker.recall(quietly)
	var refused refusal

	if errors.As(err, &refused) {
		v.serveRefused(refused.HasRequests)
		return
	}
	if err != nil {
		v.serveFailed(err)
		return
	}
	// On any other port the server may be the first to speak, so send checks the opening.
	if v.port == httpsPort {
		_ = v.SetReadDeadline(time.Now().Add(openingTime))
		if err := v.checkOpening(); err != nil {
			v.explain(err)
			return
		}
		_ = v.SetReadDeadline(time.Time{})
	}
	o, err := v.worker.dial(context.Background(), errand{inquiry: v.inquiry, cut: v.reset}, site.Reach)
	if err != nil {
		v.serveFailed(err)
		return
	}
	v.join(o)
}

// readInto waits for data, and gives it to `use`. It holds no buffer while it waits.
func readInto(raw syscall.RawConn, use func([]byte) error) error {
	var room *buffer
	var size int
	var failure error

	err := raw.Read(func(fd uintptr) bool {
		room = buffers.Get().(*buffer)
		if size, failure = uninterrupted(unix.Read, int(fd), room[:]); failure == unix.EAGAIN {
			buffers.Put(room)
		}
		return failure != unix.EAGAIN
	})
	if err != nil {
		return err
	}
	defer buffers.Put(room)
	if failure != nil {
		return failure
	}
	return use(room[:size])
}

// pump copies one direction of a stream, and passes its end on.
func (v *visit) pump(to io.Writer, end net.Conn, from syscall.RawConn) (err error) {
	write := func(data []byte) error {
		if len(data) == 0 {
			return io.EOF
		}
		v.idle.Store(0)
		_, err := to.Write(data)
		return err
	}
	for err == nil {
		err = readInto(from, write)
	}
	if err == io.EOF {
		return end.(*net.TCPConn).CloseWrite()
	}
	return err
}

func (v *visit) send(o *outlet) error {
	// On port 443 serveName did this before it dialled.
	if v.name != "" && v.port != httpsPort {
		if err := v.checkOpening(); err != nil {
			return err
		}
	}
	if len(v.unread) > 0 {
		if _, err := o.Write(v.unread); err != nil {
			return err
		}
	}
	v.unread = nil
	return v.pump(o, o.Conn, v.raw)
}

// join copies both ways.
func (v *visit) join(o *outlet) {
	var sending sync.WaitGroup

	v.joined.Store(o)
	sending.Go(func() {
		// After a failed write, what the server said last can still be read.
		if err := v.send(o); err != nil && !errors.Is(err, syscall.EPIPE) {
			o.permit.cut()
		}
	})
	if v.pump(v, v.Conn, o.raw) != nil {
		o.permit.cut()
	}
	sending.Wait()
	o.Close()
	v.Close()
}
