// SPDX-License-Identifier: Apache-2.0

package main

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strings"

	"citadel/build/go/wire"
)

// A guarded transport takes the secrets of a request out of all that comes back.
type guarded struct {
	transport http.RoundTripper
	secrets   secrets
}

var (
	// The library's errors quote what a server sent.
	errWithheld   = errors.New("the exchange with the server broke off; the cause is withheld, since it could quote a secret")
	errCompressed = errors.New("the server compressed its response although it was asked not to, so that could hide a secret")
)

func guard(transport http.RoundTripper, credentials []*wire.Credential) http.RoundTripper {
	if len(credentials) == 0 {
		return transport
	}
	g := guarded{transport: transport}
	for _, credential := range credentials {
		g.secrets = append(g.secrets, credential.Secret)
	}
	return g
}

func (g guarded) cleanHeader(header map[string][]string) {
	for name, values := range header {
		// The library has changed the case of the name.
		if slices.ContainsFunc(g.secrets, func(secret []byte) bool {
			return strings.Contains(strings.ToLower(name), strings.ToLower(string(secret)))
		}) {
			delete(header, name)
		}
		for i, value := range values {
			values[i] = string(g.secrets.mask([]byte(value)))
		}
	}
}

func isCompressed(header http.Header) bool {
	return header["Sec-Websocket-Extensions"] != nil ||
		slices.ContainsFunc(header["Content-Encoding"], func(name string) bool { return !strings.EqualFold(name, "identity") })
}

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	// This hook runs before the one that passes such a response on.
	early := &httptrace.ClientTrace{Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
		g.cleanHeader(header)
		return nil
	}}
	response, err := g.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), early)))
	if err != nil {
		if errors.As(err, &unsent{}) || errors.As(err, new(*tls.CertificateVerificationError)) {
			return nil, err
		}
		return nil, errWithheld
	}
	body := response.Body
	if isCompressed(response.Header) {
		body.Close()
		return nil, errCompressed
	}
	response.Status = ""
	g.cleanHeader(response.Header)
	g.cleanHeader(response.Trailer)

	if socket, ok := body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		response.Body = struct {
			io.Reader
			io.WriteCloser
		}{maskFrames(socket, g.secrets), socket}
		return response, nil
	}
	response.Body = guardedBody{maskStream(body, g.secrets), func() error {
		// The trailer is whole only now, and is passed on next.
		defer func() { g.cleanHeader(response.Trailer) }()
		return body.Close()
	}}
	return response, nil
}

type guardedBody struct {
	io.Reader
	close func() error
}

func (b guardedBody) Close() error { return b.close() }
