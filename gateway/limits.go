// SPDX-License-Identifier: Apache-2.0

package main

import "time"

// docs/gateway.md lists these. All but the first two are for each run.
const (
	maxRunsOfLabel   = 64 // for one user
	maxRunsOfAccount = 256

	maxConnections = 2048
	maxRequests    = 1024
	maxOutlets     = 3072
	maxFlows       = 256 // of datagrams
	maxNames       = 65536
	// Any one cache is emptied when it is full.
	maxCached = 256
	// Each takes a thread while it waits for the monitor.
	maxQuestions = 4

	maxHeaderSize  = 64 << 10
	maxMethodSize  = 64
	maxPathSize    = 16 << 10
	maxBundleSize  = 4 << 20
	maxStreams     = 100 // on one HTTP/2 connection
	softMemorySize = 256 << 20

	// For a TLS handshake, a request's header, or a server that is dialled.
	openingTime = 30 * time.Second
	// For one address of a server, if there are others to try.
	attemptTime = 5 * time.Second
	// For the first bytes of a connection that can only be refused, in case they are HTTP.
	refusalTime = time.Second
	// For a connection to a server, between requests; and for a flow of datagrams.
	spareTime = 2 * time.Minute
	// For sending what a run wrote before it ended.
	drainTime = 30 * time.Second
	// Between reports of the bytes sent.
	tallyTime = 10 * time.Second
)

// For linking shared networks. docs/internals/peers.md lists these.
const (
	// Under way at once, in each direction. The monitor has room for both.
	maxHandshakes = 32
	// For a connection to a peer, and again for its four messages.
	handshakeTime = 10 * time.Second
	// A handshake that the monitor could not read keeps its place for so long.
	strangerTime = time.Second

	firstLinkRetry = 250 * time.Millisecond
	lastLinkRetry  = 15 * time.Second
	linkCheckTime  = time.Minute
)
