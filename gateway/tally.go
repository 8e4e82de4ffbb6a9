// SPDX-License-Identifier: Apache-2.0

package main

import (
	"sync"

	"citadel/build/go/wire"
)

type route struct {
	caller uint32
	// As the log spells it.
	destination string
}

// A tally holds the bytes that were sent and are not yet in the log.
type tally struct {
	lock  sync.Mutex
	bytes map[route]uint64
	// So that the worker does not end in the middle of a report.
	reporting sync.Mutex
}

func (t *tally) add(to route, count uint64) {
	t.lock.Lock()
	defer t.lock.Unlock()
	if t.bytes == nil {
		t.bytes = map[route]uint64{}
	}
	t.bytes[to] += count
}

func (t *tally) take() map[route]uint64 {
	t.lock.Lock()
	defer t.lock.Unlock()
	taken := t.bytes
	t.bytes = nil
	return taken
}

// report keeps what the monitor did not take. That cannot pile up, as a new route needs its answer.
func (w *worker) report() {
	w.tally.reporting.Lock()
	defer w.tally.reporting.Unlock()
	var err error

	for to, count := range w.tally.take() {
		if err == nil {
			_, _, err = w.kernel.relay(&wire.Errand{Kind: wire.ErrandKind_ERRAND_KIND_ASK, Caller: to.caller},
				&wire.Call{Call: &wire.Call_Sent{Sent: &wire.SentCall{Destination: to.destination, Bytes: count}}})
		}
		if err != nil {
			w.tally.add(to, count)
		}
	}
}
