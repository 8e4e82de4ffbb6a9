// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"sync"

	"citadel/build/go/wire"
)

const (
	workerArgument = "worker"
	// Where the proxy's name led, since a worker may look up only what the policy names.
	proxyVariable = "CITADEL_GATEWAY_PROXY_ADDRESS"
	// A worker's first descriptor after the standard ones.
	networkDescriptor = 3
)

// A share is the workers of one user under one label or, if that is empty, under all.
type share struct {
	account uint32
	label   string
}

type broker struct {
	settings
	program string
	lock    sync.Mutex
	workers map[share]int
}

func runBroker(s settings) error {
	if os.Geteuid() == 0 {
		return errors.New("it must run as a user of its own, and not as root")
	}
	k, err := openKernel(uint32(os.Stdin.Fd()))
	if err != nil {
		return err
	}
	b := &broker{settings: s, workers: map[share]int{}}
	if b.program, err = os.Executable(); err != nil {
		return err
	}
	go func() { log.Printf("no shared network will be linked to a peer: %v", linkNetworks(k)) }()
	for {
		offer, err := k.run(&wire.Errand{Kind: wire.ErrandKind_ERRAND_KIND_AWAIT})
		if err != nil {
			return fmt.Errorf("cannot wait for runs on standard input, which must be /dev/citadel-gateway: %w", err)
		}
		go func() {
			if err := b.serve(offer); err != nil {
				log.Printf("a run of user %d has no worker: %v", offer.Account, err)
			}
		}()
	}
}

// count returns whether the owner is within both limits after the change.
func (b *broker) count(owner share, change int) bool {
	account := share{account: owner.account}

	b.lock.Lock()
	defer b.lock.Unlock()
	for _, key := range []share{owner, account} {
		if b.workers[key] += change; b.workers[key] == 0 {
			delete(b.workers, key)
		}
	}
	return b.workers[owner] <= maxRunsOfLabel && b.workers[account] <= maxRunsOfAccount
}

func (b *broker) findProxy() (string, error) {
	if b.proxy == nil {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), attemptTime)
	defer cancel()
	// Only dialling shows which of its addresses works.
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.proxy.Host)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return conn.RemoteAddr().String(), nil
}

// serve starts a worker and waits for its end.
func (b *broker) serve(offer *wire.Outcome) error {
	network := os.NewFile(uintptr(offer.Fd), "network")
	defer network.Close()
	owner := share{offer.Account, string(offer.Label)}
	defer b.count(owner, -1)
	if !b.count(owner, 1) {
		return fmt.Errorf("a user may have %d runs on the network, and %d of them under one label",
			maxRunsOfAccount, maxRunsOfLabel)
	}

	// Without it the worker still serves what needs no proxy.
	proxy, err := b.findProxy()
	if err != nil {
		log.Printf("cannot reach the upstream proxy: %v", err)
	}
	worker := &exec.Cmd{
		Path:       b.program,
		Args:       []string{"citadel-gateway", workerArgument},
		Env:        append(os.Environ(), proxyVariable+"="+proxy),
		Stderr:     os.Stderr,
		ExtraFiles: []*os.File{network},
	}
	if err := worker.Start(); err != nil {
		return err
	}
	network.Close()
	if err = worker.Wait(); worker.ProcessState.ExitCode() == exitNoSockets {
		return errors.New("it cannot listen in the run's network, for which it needs CAP_NET_BIND_SERVICE")
	}
	return err
}
