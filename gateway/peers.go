// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"citadel/build/go/wire"
)

// A linker has the monitor link each shared network to its peers, again in every term. It is part of
// the broker, and sees no key, name or label.
type linker struct {
	kernel kernel
	// Each of the monitor's steps takes as long as many decisions, so they go one at a time.
	turn      sync.Mutex
	answering quota

	// One handshake at a time is begun with each address, so a dead peer holds up no other.
	lanes    sync.Map
	dialling quota

	listener net.Listener
	port     uint32
}

func (l *linker) step(network uint64, call *wire.LinkCall) (*wire.Link, error) {
	l.turn.Lock()
	defer l.turn.Unlock()
	errand := &wire.Errand{Kind: wire.ErrandKind_ERRAND_KIND_LINK, Network: network}
	_, result, err := l.kernel.relay(errand, &wire.Call{Call: &wire.Call_Link{Link: call}})
	return result.GetLink(), err
}

// retry calls try until it returns true or the context ends, and waits longer each time.
func retry(ctx context.Context, try func() bool) {
	for wait := firstLinkRetry; ctx.Err() == nil && !try(); wait = min(2*wait, lastLinkRetry) {
		sleep(ctx, wait)
	}
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// keepLinked also repeats a handshake that worked, to learn if the peer's rows or runs have gone.
func (l *linker) keepLinked(ctx context.Context, network uint64, peer *wire.LinkPeer) {
	for ctx.Err() == nil {
		retry(ctx, func() bool { return l.dial(ctx, network, peer) })
		sleep(ctx, linkCheckTime)
	}
}

func (l *linker) announce(ctx context.Context, network uint64) {
	retry(ctx, func() bool {
		link, err := l.step(network, &wire.LinkCall{Step: wire.LinkStep_LINK_STEP_ANNOUNCE})
		for _, peer := range link.GetPeers() {
			go l.keepLinked(ctx, network, peer)
		}
		return err == nil
	})
}

// listen follows the policy's port. It returns false if that is to be tried again.
func (l *linker) listen() bool {
	link, err := l.step(0, &wire.LinkCall{Step: wire.LinkStep_LINK_STEP_PORT})
	if err != nil || link.Port == l.port {
		return err == nil
	}
	if l.listener != nil {
		l.listener.Close()
	}
	if l.listener, l.port = nil, 0; link.Port == 0 {
		return true
	}
	if l.listener, err = net.Listen("tcp", fmt.Sprintf(":%d", link.Port)); err != nil {
		log.Printf("cannot listen for peers: %v", err)
		return false
	}
	l.port = link.Port
	go l.accept(l.listener)
	return true
}

// A linkTerm is the work for one of the kernel's terms.
type linkTerm struct {
	number   uint64
	ctx      context.Context
	end      context.CancelFunc
	networks map[uint64]context.CancelFunc
	listens  sync.WaitGroup
}

func (l *linker) beginTerm(number uint64) *linkTerm {
	t := &linkTerm{number: number, networks: map[uint64]context.CancelFunc{}}
	t.ctx, t.end = context.WithCancel(context.Background())
	t.listens.Go(func() { retry(t.ctx, l.listen) })
	return t
}

func (l *linker) follow(t *linkTerm, networks []uint64) {
	for network, end := range t.networks {
		if !slices.Contains(networks, network) {
			end()
			delete(t.networks, network)
		}
	}
	// If this fails there is no monitor, and the next one will know of none.
	_, _ = l.step(0, &wire.LinkCall{Step: wire.LinkStep_LINK_STEP_FORGET, Remaining: networks})
	for _, network := range networks {
		if t.networks[network] == nil {
			ctx, end := context.WithCancel(t.ctx)
			t.networks[network] = end
			go l.announce(ctx, network)
		}
	}
}

// linkNetworks returns only if the kernel has no shared networks.
func linkNetworks(k kernel) error {
	l := &linker{kernel: k, dialling: make(quota, maxHandshakes), answering: make(quota, maxHandshakes)}
	errand := &wire.Errand{Kind: wire.ErrandKind_ERRAND_KIND_AWAIT_SHARED}
	var term *linkTerm

	for {
		now, err := k.run(errand)
		if errors.Is(err, syscall.ENOMEM) {
			time.Sleep(refusalTime)
			continue
		}
		if err != nil {
			return err
		}
		if term != nil && term.number != now.Term {
			term.end()
			term.listens.Wait()
			term = nil
		}
		if term == nil {
			term = l.beginTerm(now.Term)
		}
		l.follow(term, now.Networks)
		errand.Term, errand.Changes = now.Term, now.Changes
	}
}
