// SPDX-License-Identifier: Apache-2.0

package main

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"

	"golang.org/x/net/dns/dnsmessage"
)

// A proxy makes tunnels, to the world's own addresses only. Its look-ups are not recorded.
type proxy struct {
	names     *zone
	addresses []netip.Addr
}

func (p proxy) dial(target string) net.Conn {
	host, port, _ := net.SplitHostPort(target)
	candidates := p.names.lookUp(host, dnsmessage.TypeALL)
	if literal, err := netip.ParseAddr(host); err == nil {
		candidates = []netip.Addr{literal}
	}
	if len(candidates) == 0 || !slices.Contains(p.addresses, candidates[0].Unmap()) {
		return nil
	}
	server, _ := net.Dial("tcp", net.JoinHostPort(candidates[0].String(), port))
	return server
}

func (p proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		http.Error(w, "only CONNECT", http.StatusMethodNotAllowed)
		return
	}
	server := p.dial(r.RequestURI)
	if server == nil {
		http.Error(w, "no such server", http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		io.Copy(server, buffered.Reader)
		server.(*net.TCPConn).CloseWrite()
	}()
	io.Copy(client, server)
}
