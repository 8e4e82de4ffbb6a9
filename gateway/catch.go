// SPDX-License-Identifier: Apache-2.0

package main

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"citadel/build/go/wire"
)

// The kernel steers all that leaves the network to four sockets, wherever they are bound. At a
// made-up address that no name gets, they are in no program's way.
const (
	catcherNumber = 3
	catcherPort   = 1
)

func addressBytes(address netip.Addr) []byte {
	bytes := address.As16()
	return bytes[:]
}

func sockaddr(place netip.AddrPort) unix.Sockaddr {
	if place.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: place.Addr().As4(), Port: int(place.Port())}
	}
	return &unix.SockaddrInet6{Addr: place.Addr().As16(), Port: int(place.Port())}
}

// bindInside makes a socket in the run's network, at any address.
func (w *worker) bindInside(place netip.AddrPort, udp bool) (*os.File, error) {
	ipv6 := place.Addr().Is6()
	outcome, err := w.kernel.run(&wire.Errand{Kind: wire.ErrandKind_ERRAND_KIND_SOCKET, Ipv6: ipv6, Udp: udp})
	if err != nil {
		return nil, err
	}
	fd := int(outcome.Fd)
	if ipv6 {
		err = unix.SetsockoptInt(fd, unix.SOL_IPV6, unix.IPV6_V6ONLY, 1)
	}
	err = errors.Join(err, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, sockaddr(place)))
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

func (w *worker) makeCatcher(family netip.Prefix, udp bool, prepare func(fd int) error) (*os.File, error) {
	file, err := w.bindInside(netip.AddrPortFrom(addressOf(catcherNumber, family), catcherPort), udp)
	if err != nil {
		return nil, err
	}
	fd := int(file.Fd())
	if err = prepare(fd); err == nil {
		_, err = w.kernel.run(&wire.Errand{Kind: wire.ErrandKind_ERRAND_KIND_CATCH, Socket: uint32(fd)})
	}
	return file, err
}

// catch starts to serve connections and datagrams of one family.
func (w *worker) catch(family netip.Prefix) error {
	streams, err := w.makeCatcher(family, false, func(fd int) error {
		return errors.Join(resetOnClose(fd), unix.Listen(fd, maxConnections))
	})
	if err != nil {
		return err
	}
	defer streams.Close()
	datagrams, err := w.makeCatcher(family, true, func(fd int) error {
		if family == madeUp4 {
			return unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_RECVORIGDSTADDR, 1)
		}
		return unix.SetsockoptInt(fd, unix.SOL_IPV6, unix.IPV6_RECVORIGDSTADDR, 1)
	})
	if err != nil {
		return err
	}
	defer datagrams.Close()

	listener, err := net.FileListener(streams)
	if err != nil {
		return err
	}
	packets, err := net.FilePacketConn(datagrams)
	if err != nil {
		return err
	}
	go w.accept(listener.(*net.TCPListener))
	go w.receive(packets.(*net.UDPConn))
	return nil
}

// So that if the worker dies, no peer takes what it has had for the whole, and no more goes out.
func resetOnClose(fd int) error {
	return unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
}

func (w *worker) accept(listener *net.TCPListener) {
	for {
		if conn, err := listener.AcceptTCP(); err == nil {
			w.admit(conn)
		} else {
			// Descriptors or memory have run out.
			time.Sleep(refusalTime)
		}
	}
}
