// SPDX-License-Identifier: Apache-2.0

package main

import (
	"log"
	"net/netip"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"citadel/build/go/wire"
)

// A labelled process cannot write to the broker's log, so this says what went wrong.
const exitNoSockets = 3

// A worker serves one network: that of a run, or one that runs share.
type worker struct {
	settings
	kernel kernel
	// Not valid if the broker could not reach the proxy.
	proxyAddress netip.AddrPort

	names     names
	permits   permits
	tally     tally
	answers   cache[question, answer]
	passes    cache[passKey, answer]
	authority authority
	requests  requests

	questions, connections, outlets quota
	// Of *visit, and of each flow's *outlet by its ends.
	visits, flows sync.Map
	flowQuota     quota
}

// adopt takes on the network's label, and returns a pidfd of the run.
func (w *worker) adopt() (int32, error) {
	errand := &wire.Errand{Kind: wire.ErrandKind_ERRAND_KIND_ADOPT}
	var err error

	if w.proxyAddress, err = netip.ParseAddrPort(os.Getenv(proxyVariable)); err == nil {
		errand.Address, errand.Port = addressBytes(w.proxyAddress.Addr()), uint32(w.proxyAddress.Port())
	}
	if w.kernel, err = openKernel(networkDescriptor); err != nil {
		return 0, err
	}
	outcome, err := w.kernel.run(errand)
	return int32(outcome.GetFd()), err
}

func work(s settings) int {
	w := &worker{
		settings:    s,
		questions:   make(quota, maxQuestions),
		connections: make(quota, maxConnections),
		outlets:     make(quota, maxOutlets),
		flowQuota:   make(quota, maxFlows),
	}
	// First, so that the runtime's poller is made under the label.
	run, err := w.adopt()
	if err != nil {
		log.Printf("cannot take on a run's label: %v", err)
		return 1
	}
	// From here on a message could hold the job's data, or a secret. Standard output is /dev/null.
	if unix.Dup3(unix.Stdout, unix.Stderr, 0) != nil {
		return 1
	}
	debug.SetMemoryLimit(softMemorySize)

	w.names.findHost = w.findHost
	if w.catch(madeUp4) != nil {
		return exitNoSockets
	}
	// The kernel may have no IPv6.
	_ = w.catch(madeUp6)
	go w.watch()
	go w.cutIdle()
	go func() {
		for range time.Tick(tallyTime) {
			w.report()
		}
	}()

	for more := true; more; {
		awaitEnd(run)
		// Another run may join a shared network even while it drains.
		if run, more = w.nextRun(); !more {
			w.drain()
			run, more = w.nextRun()
		}
	}
	return 0
}

func awaitEnd(run int32) {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: run, Events: unix.POLLIN}}, -1); err != unix.EINTR {
			unix.Close(int(run))
			return
		}
	}
}

// nextRun returns a pidfd of a run that is still in the network, if there is one.
func (w *worker) nextRun() (int32, bool) {
	outcome, err := w.kernel.run(&wire.Errand{Kind: wire.ErrandKind_ERRAND_KIND_OWNER})
	return int32(outcome.GetFd()), err == nil
}

func (w *worker) findHost(name string) (netip.Addr, error) {
	errand := &wire.Errand{Kind: wire.ErrandKind_ERRAND_KIND_ASK, Caller: 1}
	_, result, err := w.kernel.relay(errand, &wire.Call{Call: &wire.Call_Host{Host: &wire.HostCall{Name: name}}})
	address, _ := netip.AddrFromSlice(result.GetInnerAddress())
	return address, err
}

// drain lets out what the run wrote before it ended, as the kernel would for a closed socket.
func (w *worker) drain() {
	for end := time.Now().Add(drainTime); len(w.connections) > 0 && time.Now().Before(end); {
		w.report()
		time.Sleep(drainTime / 100)
	}
	w.report()
}
