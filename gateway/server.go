// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"
)

// requests is the HTTP server for the connections whose TLS the gateway ends.
type requests struct {
	started sync.Once
	// It is the server's listener, and is given connections here.
	arrivals chan net.Conn
	// A dial outlives a request that the job gives up, so it is counted apart.
	underWay, dials quota
	// Held while it is being recorded that there are too many.
	complaining sync.Mutex
	pools       cache[poolKey, *pool]
}

func (r *requests) Accept() (net.Conn, error) { return <-r.arrivals, nil }
func (r *requests) Close() error              { return nil }
func (r *requests) Addr() net.Addr            { return &net.TCPAddr{} }

type visitKey struct{}

func (r *requests) start() {
	r.arrivals, r.underWay, r.dials = make(chan net.Conn), make(quota, maxRequests), make(quota, maxRequests)
	server := &http.Server{
		Handler: http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			request.Context().Value(visitKey{}).(*visit).serveRequest(response, request)
		}),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, visitKey{}, conn.(*tls.Conn).NetConn())
		},
		DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout:            openingTime,
		MaxHeaderBytes:               maxHeaderSize,
		HTTP2:                        &http.HTTP2Config{MaxConcurrentStreams: maxStreams},
	}
	go server.Serve(r)
}

// serveRequests ends the job's TLS. Unless rows name requests to this host, it does so only to
// say what is refused.
func (v *visit) serveRequests(hasRequests bool) {
	w, recorded := v.worker, false
	conn := tls.Server(v, &tls.Config{
		NextProtos:             []string{"h2", "http/1.1"},
		SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if fault := helloFault(hello, v.name); fault != "" && hasRequests {
				recorded = true
				return nil, errors.Join(errHeard, w.record(v.inquiry, fault))
			}
			return w.certificateFor(v.name)
		},
	})
	if !hasRequests {
		// The program may not trust the authority, or may not speak HTTP.
		v.ifUnused.Store(new(func() { _ = v.recordRefusal() }))
	}
	_ = v.SetDeadline(time.Now().Add(openingTime))
	if err := conn.Handshake(); err != nil {
		if hasRequests && !recorded {
			_ = w.record(v.inquiry, "the program gave up its TLS handshake; it may not trust the gateway's authority, which is in $SSL_CERT_FILE")
		}
		v.Close()
		return
	}
	_ = v.SetDeadline(time.Time{})
	w.requests.started.Do(w.requests.start)
	w.requests.arrivals <- conn
}
