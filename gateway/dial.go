// SPDX-License-Identifier: Apache-2.0

package main

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"citadel/build/go/wire"
)

func (q question) hostPort() string {
	return net.JoinHostPort(q.name, strconv.Itoa(int(q.port)))
}

// lookUp asks the host's name servers for a name that the policy allows.
func (w *worker) lookUp(ctx context.Context, i inquiry) ([]netip.Addr, error) {
	i.lookUp = true
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, server string) (net.Conn, error) {
		peer, err := netip.ParseAddrPort(server)
		if err != nil {
			return nil, err
		}
		conn, _, err := w.dialWithPass(ctx, network, i, peer)
		return conn, err
	}}
	// Only a name of one label is tried with the host's search domains.
	if strings.Contains(i.name, ".") {
		return resolver.LookupNetIP(ctx, "ip", i.name+".")
	}
	return resolver.LookupNetIP(ctx, "ip", i.name)
}

// dial connects to the name that `site` allows. The monitor checks each address as it is tried.
func (w *worker) dial(ctx context.Context, e errand, site *wire.Reach) (*outlet, error) {
	if w.proxy != nil && (w.proxyAll || !site.Direct) {
		return w.tunnel(ctx, e)
	}
	var addresses []netip.Addr
	var err error

	for _, bytes := range site.Addresses {
		address, _ := netip.AddrFromSlice(bytes)
		addresses = append(addresses, address)
	}
	if addresses == nil {
		if addresses, err = w.lookUp(ctx, e.inquiry); err != nil {
			return nil, err
		}
	}
	// The kernel does not let a worker ask which have a route, and IPv6 more often hangs.
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() })
	var failures []error
	for index, address := range addresses {
		patience := attemptTime
		if index == len(addresses)-1 {
			patience = openingTime
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		o, err := w.openOutlet(ctx, "tcp", e, netip.AddrPortFrom(address.Unmap(), e.port))
		cancel()
		if err == nil {
			return o, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// A byteReader leaves unread what follows the proxy's answer, since that is the server's.
type byteReader struct{ io.Reader }

func (r byteReader) Read(room []byte) (int, error) { return r.Reader.Read(room[:min(len(room), 1)]) }

func (w *worker) requestTunnel(conn net.Conn, to string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to}, Host: to, Header: http.Header{}}
	if user := w.proxy.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	_ = conn.SetDeadline(time.Now().Add(openingTime))
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(byteReader{io.LimitReader(conn, maxHeaderSize)}), request)
	if err != nil {
		// That error may quote the proxy, which knows its own password.
		return errors.New("the upstream proxy gave no valid answer")
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the upstream proxy answered with status %d", response.StatusCode)
	}
	return conn.SetDeadline(time.Time{})
}

// tunnel has the upstream proxy connect to the name.
func (w *worker) tunnel(ctx context.Context, e errand) (*outlet, error) {
	if !w.proxyAddress.IsValid() {
		return nil, w.record(e.inquiry, "the upstream proxy could not be reached when the run first used its network")
	}
	ctx, cancel := context.WithTimeout(ctx, openingTime)
	defer cancel()
	o, err := w.openOutlet(ctx, "tcp", e, w.proxyAddress)
	if err != nil {
		return nil, err
	}
	if err := w.requestTunnel(o.Conn, e.hostPort()); err != nil {
		o.reset()
		return nil, err
	}
	return o, nil
}
