// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"

	"citadel/build/go/wire"
)

// Requests share connections to a server only if they have one caller and count under one row.
type poolKey struct {
	route
	ca string
}

type pool struct {
	transport *http.Transport
	// One of its requests was cut, so none of its sockets gets a pass again.
	isCut atomic.Bool
}

// A request's context holds a dialing under this key, in case it needs a new connection.
type dialKey struct{}

type dialing struct {
	inquiry
	site *wire.Reach
}

// An unsent is an error from before the server had any of the request.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

func (w *worker) poolFor(q question, site *wire.Reach) *pool {
	key := poolKey{route{q.caller, site.Destination}, site.Ca}
	if known, found := w.requests.pools.get(key); found && !known.isCut.Load() {
		return known
	}
	verification := &tls.Config{ServerName: q.name}
	if site.Ca != "" {
		// If it holds no valid certificate, nothing is trusted.
		verification.RootCAs = x509.NewCertPool()
		verification.RootCAs.AppendCertsFromPEM([]byte(site.Ca))
	}
	p := &pool{}
	p.transport = &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			if !w.requests.dials.take() {
				return nil, unsent{fmt.Errorf("the run is dialling %d servers already", maxRequests)}
			}
			defer w.requests.dials.give()
			d := ctx.Value(dialKey{}).(dialing)
			o, err := w.dial(ctx, errand{inquiry: d.inquiry, isCut: p.isCut.Load}, d.site)
			if err != nil {
				return nil, unsent{err}
			}
			return o, nil
		},
		TLSClientConfig:        verification,
		TLSHandshakeTimeout:    openingTime,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		ExpectContinueTimeout:  refusalTime,
		IdleConnTimeout:        spareTime,
		MaxIdleConnsPerHost:    16,
		MaxResponseHeaderBytes: maxHeaderSize,
	}
	for _, dropped := range w.requests.pools.put(key, p) {
		dropped.transport.CloseIdleConnections()
	}
	return p
}
