// SPDX-License-Identifier: Apache-2.0

package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"citadel/build/go/wire"
)

// Servers that honour these would act on another method or path than was judged.
var overrides = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url"}

// sameHeader allows for the many servers that take an underscore or a dot for a hyphen.
func sameHeader(a, b string) bool {
	hyphen := func(r rune) rune {
		if r == '_' || r == '.' {
			return '-'
		}
		return r
	}
	return len(a) == len(b) && strings.EqualFold(strings.Map(hyphen, a), strings.Map(hyphen, b))
}

// isAt says whether a Host header names the question's host and port.
func (q question) isAt(host string) bool {
	name, port, hasPort := strings.Cut(host, ":")
	if !hasPort {
		port = strconv.Itoa(httpsPort)
	}
	return plainName(name) == q.name && port == strconv.Itoa(int(q.port))
}

// escapedPath keeps the job's own escapes. The library would undo them all, and so turn %2F into
// a slash, if any byte lacked one.
func escapedPath(target *url.URL) string {
	if target.RawPath == "" {
		return target.EscapedPath()
	}
	segments := strings.Split(target.RawPath, "/")
	for i, raw := range segments {
		// The server has checked its escapes.
		plain, _ := url.PathUnescape(raw)
		if (&url.URL{Path: plain, RawPath: raw}).EscapedPath() != raw {
			segments[i] = url.PathEscape(plain)
		}
	}
	return strings.Join(segments, "/")
}

// readRequest fills in what the monitor is to judge. It also returns why the gateway refuses the
// request whatever the rows say, or "".
func readRequest(q question, request *http.Request) (question, string) {
	upgrades, path := request.Header["Upgrade"], escapedPath(request.URL)

	if len(request.Method) > maxMethodSize || len(path) > maxPathSize {
		return q, "the request's method or path is too long"
	}
	q.method, q.path = request.Method, path
	q.hasMore = request.ContentLength != 0 || upgrades != nil
	if !q.isAt(request.Host) {
		return q, fmt.Sprintf("the Host header names another server, %+.100q", request.Host)
	}
	if upgrades != nil && (len(upgrades) != 1 || !strings.EqualFold(upgrades[0], "websocket")) {
		return q, "the only upgrade that the gateway allows is to a WebSocket"
	}
	for name := range request.Header {
		if slices.ContainsFunc(overrides, func(override string) bool { return sameHeader(name, override) }) {
			return q, fmt.Sprintf("the header %s could make it another request than the one that is judged", name)
		}
	}
	return q, ""
}

// rewrite makes the request for the server from what was judged, and sets the credentials.
func rewrite(r *httputil.ProxyRequest, q question, credentials []*wire.Credential) {
	r.Out.Host = strings.TrimSuffix(q.hostPort(), ":"+strconv.Itoa(httpsPort))
	r.Out.URL = &url.URL{
		Scheme: "https", Host: r.Out.Host, Path: r.In.URL.Path, RawPath: q.path,
		RawQuery: r.In.URL.RawQuery, ForceQuery: r.In.URL.ForceQuery,
	}
	// Some servers take these for headers.
	r.Out.Trailer = nil

	for _, credential := range credentials {
		name, value, _ := strings.Cut(credential.Header, ":")
		for own := range r.Out.Header {
			if sameHeader(own, name) {
				delete(r.Out.Header, own)
			}
		}
		r.Out.Header.Set(name, strings.Replace(strings.TrimSpace(value), "{}", string(credential.Secret), 1))
		// A secret cannot be found in a response that is compressed.
		r.Out.Header.Set("Accept-Encoding", "identity")
		r.Out.Header.Del("Sec-Websocket-Extensions")
	}
}

func (w *worker) renewRequest(q question, first answer) error {
	again, err := w.ask(inquiry{question: q, isRenewal: true})
	same := func(a, b *wire.Credential) bool { return proto.Equal(a, b) }
	if err == nil && !slices.EqualFunc(first.Credentials, again.Credentials, same) {
		return errChanged
	}
	return err
}

type proxyBuffers struct{}

func (proxyBuffers) Get() []byte     { return buffers.Get().(*buffer)[:] }
func (proxyBuffers) Put(room []byte) { buffers.Put((*buffer)(room)) }

func (v *visit) serveRequest(response http.ResponseWriter, request *http.Request) {
	r, control := &v.worker.requests, http.NewResponseController(response)

	v.ifUnused.Store(nil)
	// Even a refusal takes memory until the job has read it, so beyond the limit there is none.
	if !r.underWay.take() {
		if r.complaining.TryLock() {
			defer r.complaining.Unlock()
			_ = v.worker.record(v.inquiry, fmt.Sprintf("the run has %d requests under way already", maxRequests))
		}
		panic(http.ErrAbortHandler)
	}
	defer r.underWay.give()
	// A server may answer before it has the whole body.
	_ = control.EnableFullDuplex()
	if err := v.forward(response, request); err != nil {
		fail(response, err)
	}
	// After an upgrade the connection is no longer the server's.
	if request.Header["Upgrade"] == nil || request.ProtoMajor > 1 {
		_ = control.Flush()
	}
}

func (v *visit) forward(response http.ResponseWriter, request *http.Request) error {
	w, i := v.worker, v.inquiry
	var fault string

	if i.question, fault = readRequest(i.question, request); fault != "" {
		return w.record(i, fault)
	}
	given, err := w.recall(i)
	if err != nil {
		return err
	}

	server := w.poolFor(i.question, given.Reach)
	ctx, cancel := context.WithCancel(context.WithValue(request.Context(), dialKey{}, dialing{i, given.Reach}))
	defer cancel()
	held := &permit{
		isRequest: true,
		renew:     func() error { return w.renewRequest(i.question, given) },
		// Cancelling takes effect too late to keep the request from its socket.
		cut: func() { server.isCut.Store(true); cancel() },
	}
	defer w.permits.release(held)
	if err := w.permits.hold(held, given.term); err != nil {
		return err
	}

	proxy := httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { rewrite(r, i.question, given.Credentials) },
		Transport:    guard(server.transport, given.Credentials),
		BufferPool:   proxyBuffers{},
		ErrorHandler: func(response http.ResponseWriter, _ *http.Request, err error) { fail(response, err) },
	}
	proxy.ServeHTTP(response, request.WithContext(ctx))
	return nil
}
