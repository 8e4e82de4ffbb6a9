// SPDX-License-Identifier: Apache-2.0

package main

import (
	"net/netip"

	"citadel/build/go/wire"
)

// A question is what the monitor judges: a stream to a name or an address, or one request.
type question struct {
	caller  uint32
	name    string
	address netip.Addr
	port    uint16
	// Empty for a stream.
	method, path string
	hasMore      bool
}

// An inquiry is a question, and how it is asked. proto/calls.proto explains the fields.
type inquiry struct {
	question
	// The job's connection, or 0.
	socket        uint32
	quiet, lookUp bool
	fault         string
	// It goes ahead of the job's questions, so that the job cannot put off a cut.
	isRenewal bool
}

// An answer allows something for one term.
type answer struct {
	*wire.Reach
	term uint64
}

// A refusal is the error for what the monitor does not allow.
type refusal struct{ *wire.Reach }

func (r refusal) Error() string { return r.Refusal }

func (w *worker) inquire(errand *wire.Errand, i inquiry) (answer, error) {
	call := &wire.ReachCall{
		Name: i.name, Port: uint32(i.port), Method: i.method, Path: i.path, HasMore: i.hasMore,
		LookUp: i.lookUp, Quiet: i.quiet, Fault: i.fault,
	}
	if i.name == "" {
		call.Address = addressBytes(i.address)
	}
	errand.Caller, errand.Socket = i.caller, i.socket
	if !i.isRenewal {
		w.questions.await()
		defer w.questions.give()
	}
	outcome, result, err := w.kernel.relay(errand, &wire.Call{Call: &wire.Call_Reach{Reach: call}})
	if err != nil {
		return answer{}, err
	}
	if !result.GetReach().GetAllowed() {
		return answer{}, refusal{result.GetReach()}
	}
	return answer{result.GetReach(), outcome.Term}, nil
}

func (w *worker) ask(i inquiry) (answer, error) {
	return w.inquire(&wire.Errand{Kind: wire.ErrandKind_ERRAND_KIND_ASK}, i)
}

// recall is ask, but may repeat an answer of this term. Nothing leaves without a pass in any case.
func (w *worker) recall(i inquiry) (answer, error) {
	if known, found := w.answers.get(i.question); found && w.permits.isCurrent(known.term) {
		return known, nil
	}
	fresh, err := w.ask(i)
	if err == nil {
		w.answers.put(i.question, fresh)
	}
	return fresh, err
}

// record puts on record what the gateway itself refuses, and returns the refusal.
func (w *worker) record(i inquiry, fault string) error {
	i.fault, i.quiet = fault, false
	_, err := w.ask(i)
	return err
}

// A passKey is what one pass of the monitor's was for.
type passKey struct {
	question
	lookUp bool
	peer   netip.AddrPort
}

// askForPass has the kernel let the socket `target` talk to `peer`, if the monitor allows.
func (w *worker) askForPass(i inquiry, target uintptr, peer netip.AddrPort) (answer, error) {
	key := passKey{i.question, i.lookUp, peer}
	errand := &wire.Errand{
		Kind:    wire.ErrandKind_ERRAND_KIND_PASS,
		Target:  uint32(target),
		Address: addressBytes(peer.Addr()),
		Port:    uint32(peer.Port()),
	}
	if known, found := w.passes.get(key); found {
		errand.Term = known.term
		if _, err := w.kernel.run(errand); err == nil {
			return known, nil
		}
	}
	fresh, err := w.inquire(errand, i)
	if err == nil {
		w.passes.put(key, fresh)
	}
	return fresh, err
}
