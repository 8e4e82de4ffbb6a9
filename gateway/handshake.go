// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"time"

	"citadel/build/go/wire"
)

func (l *linker) report(step wire.LinkStep, link *wire.Link) {
	if link.Network != 0 {
		// It is only for `why` and `status`.
		_, _ = l.step(0, &wire.LinkCall{Step: step, Network: link.Network, Peer: link.Peer})
	}
}

// carry passes messages between a peer and the monitor until the session ends. It returns the
// monitor's last word, and an error if the connection failed before that.
func (l *linker) carry(conn net.Conn, link *wire.Link) (*wire.Link, error) {
	if err := conn.SetDeadline(time.Now().Add(handshakeTime)); err != nil {
		return link, err
	}
	for first := link.Session == 0; ; first = false {
		if len(link.Message) > 0 {
			if err := writeSized(conn, link.Message); err != nil {
				return link, err
			}
		}
		if link.Session == 0 && !first {
			return link, nil
		}
		message, err := readSized(conn)
		if err != nil {
			return link, err
		}
		next, err := l.step(0, &wire.LinkCall{Step: wire.LinkStep_LINK_STEP_CARRY, Session: link.Session, Message: message})
		if errors.Is(err, errNoTunnel) {
			log.Printf("a shared network has no link to %v: %v", conn.RemoteAddr(), err)
			l.report(wire.LinkStep_LINK_STEP_NO_TUNNEL, link)
		}
		if err != nil {
			return &wire.Link{}, nil
		}
		link = next
	}
}

// dial returns whether the network is now linked to the peer.
func (l *linker) dial(ctx context.Context, network uint64, peer *wire.LinkPeer) bool {
	lane, _ := l.lanes.LoadOrStore(peer.Address, make(quota, 1))
	select {
	case lane.(quota) <- struct{}{}:
		defer func() { <-lane.(quota) }()
	case <-ctx.Done():
		return false
	}

	unreachable := &wire.Link{Network: network, Peer: peer.Peer}
	conn, err := (&net.Dialer{Timeout: handshakeTime}).DialContext(ctx, "tcp", peer.Address)
	if err != nil {
		if ctx.Err() == nil {
			l.report(wire.LinkStep_LINK_STEP_UNREACHABLE, unreachable)
		}
		return false
	}
	defer conn.Close()
	l.dialling <- struct{}{}
	defer func() { <-l.dialling }()

	offer, err := l.step(0, &wire.LinkCall{Step: wire.LinkStep_LINK_STEP_DIAL, Network: network, Peer: peer.Peer})
	if err != nil {
		return false
	}
	last, err := l.carry(conn, offer)
	switch {
	case err == nil || ctx.Err() != nil:
	case errors.Is(err, os.ErrDeadlineExceeded):
		l.report(wire.LinkStep_LINK_STEP_UNREACHABLE, last)
	case last == offer:
		l.report(wire.LinkStep_LINK_STEP_HUNG_UP, last)
	default:
		l.report(wire.LinkStep_LINK_STEP_NO_TUNNEL, last)
	}
	return last.Linked
}

func (l *linker) accept(listener net.Listener) {
	for {
		l.answering <- struct{}{}
		conn, err := listener.Accept()
		if err != nil {
			<-l.answering
			if errors.Is(err, net.ErrClosed) {
				return
			}
			// Descriptors or memory have run out.
			time.Sleep(refusalTime)
			continue
		}
		go func() {
			defer func() { <-l.answering }()
			last, _ := l.carry(conn, &wire.Link{})
			conn.Close()
			// So that strangers cannot keep the monitor busy.
			if last.Session == 0 && len(last.Message) == 0 {
				time.Sleep(strangerTime)
			}
		}()
	}
}
