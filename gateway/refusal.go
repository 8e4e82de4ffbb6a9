// SPDX-License-Identifier: Apache-2.0

package main

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os/user"
	"regexp"
	"strings"
	"sync"
	"time"
)

var (
	// The start of a request's first line. It decides only whether a refusal is put in words.
	looksLikeHTTP = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Z]{3,16} [/*h]`) })
	numberedUser  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`'user:\d+'`) })
)

// The monitor knows users only by number.
func nameUser(cell string) string {
	account, err := user.LookupId(strings.Trim(cell, "'user:"))
	if err != nil {
		return cell
	}
	return "'user:" + strings.ReplaceAll(account.Username, "'", "''") + "'"
}

// inWords gives the status and the text that tell a program why it got nowhere.
func inWords(err error) (int, string) {
	var refused refusal
	if !errors.As(err, &refused) {
		return http.StatusBadGateway, "Citadel's gateway failed: " + err.Error() + "\n"
	}
	return http.StatusForbidden, "Citadel refused this: " + numberedUser().ReplaceAllStringFunc(refused.GetRefusal(), nameUser)
}

func fail(response http.ResponseWriter, err error) {
	status, text := inWords(err)
	http.Error(response, strings.TrimSuffix(text, "\n"), status)
}

// explain ends a stream that got nowhere: with a response if it is plain HTTP, and else by a reset.
func (v *visit) explain(err error) {
	if !looksLikeHTTP().Match(v.unread) {
		v.reset()
		return
	}
	defer v.Close()
	status, text := inWords(err)
	response := http.Response{
		StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header:        http.Header{"Content-Type": {"text/plain; charset=utf-8"}},
		ContentLength: int64(len(text)), Body: io.NopCloser(strings.NewReader(text)),
	}
	_ = v.SetDeadline(time.Now().Add(openingTime))
	// Closing with the request unread would reset the connection, and could lose the response.
	if response.Write(v) == nil && v.Conn.(*net.TCPConn).CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, v)
	}
}

// listen waits for the job's first bytes. Not for long, where it may be waiting for the server's.
func (v *visit) listen(expectsHTTP bool) (isTLS bool) {
	patience := refusalTime
	if expectsHTTP || v.port == httpPort || v.port == httpsPort {
		patience = openingTime
	}
	_ = v.SetReadDeadline(time.Now().Add(patience))
	isTLS, _ = v.peek()
	return isTLS
}

// serveRefused is for a name to which no stream is allowed. If it is HTTPS, each request is judged.
func (v *visit) serveRefused(hasRequests bool) {
	isTLS := v.listen(hasRequests)
	switch {
	case isTLS:
		v.serveRequests(hasRequests)
	case hasRequests && len(v.unread) == 0:
		// Programs open connections that they turn out not to need.
		v.reset()
	default:
		v.explain(v.recordRefusal())
	}
}

// recordRefusal asks again for a stream that was refused quietly.
func (v *visit) recordRefusal() error {
	if _, err := v.worker.ask(v.inquiry); err != nil {
		return err
	}
	return errChanged
}

// serveFailed is for a stream that has not reached its server.
func (v *visit) serveFailed(err error) {
	if v.listen(false) && errors.As(err, &refusal{}) {
		// Its requests will be refused for the same reason, which they can then show.
		v.serveRequests(false)
		return
	}
	v.explain(err)
}
