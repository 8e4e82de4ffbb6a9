// SPDX-License-Identifier: Apache-2.0

package main

import (
	"errors"
	"net"
	"os"
	"sync"

	"citadel/build/go/wire"
)

// A permit is something under way that the policy allowed: a request, or a socket that has a pass.
// When a term ends, the kernel holds up all those sockets until each gets its pass again.
type permit struct {
	isRequest bool
	// renew asks the monitor again.
	renew func() error
	cut   func()
}

// What is allowed now, but on other terms than it started on.
var errChanged = errors.New("the policy or a secret has changed")

type permits struct {
	lock sync.Mutex
	// The last of which the worker has heard.
	term uint64
	held map[*permit]struct{}
}

func (p *permits) isCurrent(term uint64) bool {
	p.lock.Lock()
	defer p.lock.Unlock()
	return term >= p.term
}

// hold keeps a permit that was given in `term` under review, until it is released.
func (p *permits) hold(held *permit, term uint64) error {
	p.lock.Lock()
	if p.held == nil {
		p.held = map[*permit]struct{}{}
	}
	p.held[held] = struct{}{}
	missed := term < p.term
	p.lock.Unlock()

	if missed {
		return held.renew()
	}
	return nil
}

func (p *permits) release(held *permit) {
	p.lock.Lock()
	defer p.lock.Unlock()
	delete(p.held, held)
}

func (p *permits) list(term uint64, requests bool) (found []*permit) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.term = term
	for held := range p.held {
		if held.isRequest == requests {
			found = append(found, held)
		}
	}
	return found
}

// review cuts all that the new term does not allow. Requests go first, so that none finds its
// socket working again.
func (p *permits) review(term uint64) {
	answering := true

	for _, requests := range []bool{true, false} {
		for _, held := range p.list(term, requests) {
			if answering {
				err := held.renew()
				if err == nil {
					continue
				}
				// Else there is no monitor, and each question would wait for one in vain.
				answering = errors.As(err, &refusal{}) || errors.Is(err, errChanged) || errors.Is(err, net.ErrClosed)
			}
			held.cut()
		}
	}
}

func (w *worker) watch() {
	for term := uint64(0); ; w.permits.review(term) {
		outcome, err := w.kernel.run(&wire.Errand{Kind: wire.ErrandKind_ERRAND_KIND_WATCH, Term: term})
		if err != nil {
			os.Exit(1)
		}
		term = outcome.Term
	}
}
