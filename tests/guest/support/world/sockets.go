// SPDX-License-Identifier: Apache-2.0

package main

import (
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
)

const firstBytesKept = 4096

var connections atomic.Int64

// arrival starts an event about something that came to a local address.
func arrival(local net.Addr) event {
	place := netip.MustParseAddrPort(local.String())
	return event{"address": place.Addr(), "port": place.Port()}
}

// A listener's connections record their start, their first bytes and their end.
type listener struct{ net.Listener }

func listen(place netip.AddrPort) net.Listener {
	return listener{must(net.Listen("tcp", place.String()))}
}

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &connection{Conn: accepted, number: connections.Add(1)}
	c.start = c.event()
	c.start["first"] = []byte{}
	c.era = journal.add("connection", c.start)
	return c, nil
}

type connection struct {
	net.Conn
	number int64
	era    int
	start  event
	first  []byte
	length atomic.Int64
	ended  sync.Once
}

func (c *connection) event() event {
	about := arrival(c.LocalAddr())
	about["connection"] = c.number
	return about
}

func (c *connection) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	c.length.Add(int64(n))
	if kept := min(n, firstBytesKept-len(c.first)); kept > 0 {
		c.first = append(c.first, buffer[:kept]...)
		journal.amend(c.start, event{"first": c.first})
	}
	return n, err
}

func (c *connection) Close() error {
	c.ended.Do(func() {
		end := c.event()
		end["length"] = c.length.Load()
		journal.addIn(c.era, "end", end)
	})
	return c.Conn.Close()
}

func serveStreams(l net.Listener, serve func(net.Conn)) {
	for {
		stream := must(l.Accept())
		go func() {
			defer stream.Close()
			serve(stream)
		}()
	}
}

// serveDatagrams sends back what answer returns, unless that is nil.
func serveDatagrams(socket net.PacketConn, answer func(net.Addr, []byte) []byte) {
	buffer := make([]byte, 1<<16)
	for {
		n, sender, err := socket.ReadFrom(buffer)
		check(err)
		if reply := answer(socket.LocalAddr(), buffer[:n]); reply != nil {
			socket.WriteTo(reply, sender)
		}
	}
}

func recordDatagram(local net.Addr, data []byte) {
	datagram := arrival(local)
	datagram["data"] = append([]byte{}, data...)
	journal.add("datagram", datagram)
}

func echoDatagram(local net.Addr, data []byte) []byte {
	recordDatagram(local, data)
	return data
}

func echoStream(stream net.Conn) {
	io.Copy(stream, stream)
}

// drainStream answers with the count and the digest once the client has stopped sending.
func drainStream(stream net.Conn) {
	summarize(stream, stream)
}
