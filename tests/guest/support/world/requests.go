// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
)

type streamKey struct{}

// newServer records each request before the handler sees it.
func newServer(handler http.Handler, config *tls.Config) *http.Server {
	return &http.Server{
		TLSConfig:                    config,
		ErrorLog:                     log.New(io.Discard, "", 0),
		DisableGeneralOptionsHandler: true,
		ConnContext: func(parent context.Context, stream net.Conn) context.Context {
			return context.WithValue(parent, streamKey{}, stream)
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			recorded := *r
			recorded.Body = &body{ReadCloser: r.Body, request: r, event: recordRequest(r)}
			handler.ServeHTTP(w, &recorded)
		}),
	}
}

// streamOf gives what the request came on, with any TLS taken off.
func streamOf(r *http.Request) net.Conn {
	return r.Context().Value(streamKey{}).(net.Conn)
}

func recordRequest(r *http.Request) event {
	stream, sni := streamOf(r), ""
	if secured, ok := stream.(*tls.Conn); ok {
		stream, sni = secured.NetConn(), secured.ConnectionState().ServerName
	}
	request := stream.(*connection).event()
	journal.amend(request, event{
		"sni": sni, "method": r.Method, "target": r.RequestURI, "host": r.Host, "protocol": r.Proto,
		"headers": r.Header.Clone(), "trailers": http.Header{}, "length": 0,
	})
	journal.add("request", request)
	return request
}

// A body keeps its request's event up to date as it is read.
type body struct {
	io.ReadCloser
	request *http.Request
	event   event
	length  int
}

func (b *body) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	b.length += n
	journal.amend(b.event, event{"length": b.length})
	if err == io.EOF && b.request.Trailer != nil {
		journal.amend(b.event, event{"trailers": b.request.Trailer.Clone()})
	}
	return n, err
}
