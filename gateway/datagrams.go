// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The ends of a flow of datagrams, as the job sees them.
type ends struct{ job, peer netip.AddrPort }

func originalDestination(control []byte) (peer netip.AddrPort) {
	messages, _ := unix.ParseSocketControlMessage(control)
	for _, message := range messages {
		switch place, _ := unix.ParseOrigDstAddr(&message); place := place.(type) {
		case *unix.SockaddrInet4:
			peer = netip.AddrPortFrom(netip.AddrFrom4(place.Addr), uint16(place.Port))
		case *unix.SockaddrInet6:
			peer = netip.AddrPortFrom(netip.AddrFrom16(place.Addr), uint16(place.Port))
		}
	}
	return peer
}

func (w *worker) receive(catcher *net.UDPConn) {
	data, control := new(buffer), make([]byte, unix.CmsgSpace(unix.SizeofSockaddrInet6))
	for {
		size, controlSize, _, job, err := catcher.ReadMsgUDPAddrPort(data[:], control)
		if err != nil {
			time.Sleep(refusalTime)
			continue
		}
		flow := ends{job, originalDestination(control[:controlSize])}
		if flow.peer.Port() == dnsPort {
			w.sendBack(flow, w.names.answer(data[:size]))
		} else if o := w.outletFor(flow); o != nil {
			// A datagram may be lost, and must not hold up the others.
			_ = o.SetWriteDeadline(time.Now().Add(refusalTime))
			_ = o.SetReadDeadline(time.Now().Add(spareTime))
			_, _ = o.Write(data[:size])
		}
	}
}

// sendBack makes a datagram seem to come from the peer.
func (w *worker) sendBack(flow ends, data []byte) {
	if data == nil {
		return
	}
	if socket, err := w.bindInside(flow.peer, true); err == nil {
		_ = unix.Sendto(int(socket.Fd()), data, unix.MSG_DONTWAIT, sockaddr(flow.job))
		socket.Close()
	}
}

// outletFor may return nil. The kernel has judged each datagram for its sender, and does not say
// who that was. So the pass is had for the first of the network's callers who may send there.
func (w *worker) outletFor(flow ends) *outlet {
	if known, found := w.flows.Load(flow); found {
		return known.(*outlet)
	}
	if !flow.peer.IsValid() || flow.peer.Addr().IsLoopback() || !w.flowQuota.take() {
		return nil
	}
	i := inquiry{question: question{address: flow.peer.Addr(), port: flow.peer.Port()}, quiet: true}
	for i.caller = 1; ; i.caller++ {
		o, err := w.openOutlet(context.Background(), "udp", errand{inquiry: i}, flow.peer)
		if err == nil {
			w.flows.Store(flow, o)
			go w.carryBack(flow, o)
			return o
		}
		if !errors.As(err, &refusal{}) {
			w.flowQuota.give()
			return nil
		}
	}
}

func (w *worker) carryBack(flow ends, o *outlet) {
	defer w.flowQuota.give()
	defer o.Close()
	defer w.flows.Delete(flow)

	for {
		err := readInto(o.raw, func(data []byte) error {
			w.sendBack(flow, data)
			return o.SetReadDeadline(time.Now().Add(spareTime))
		})
		var failure syscall.Errno
		// An errno only tells of an ICMP message.
		if err != nil && !errors.As(err, &failure) {
			return
		}
	}
}
