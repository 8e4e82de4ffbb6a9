// SPDX-License-Identifier: Apache-2.0

package main

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
)

// The extensions that hide the server's name: ECH, and the ESNI before it.
var hidingExtensions = []uint16{0xfe0d, 0xffce}

// How a TLS stream starts: a handshake record, of any version since SSL 3.
var tlsOpening = []byte{0x16, 0x03}

// helloFault says what is wrong with a hello that was sent to `name`, or returns "".
func helloFault(hello *tls.ClientHelloInfo, name string) string {
	switch {
	case slices.ContainsFunc(hello.Extensions, func(id uint16) bool { return slices.Contains(hidingExtensions, id) }):
		return "the TLS hello may hold an encrypted server name; turn Encrypted Client Hello off in the program"
	case hello.ServerName == "":
		return "the TLS hello names no server"
	case plainName(hello.ServerName) != name:
		return fmt.Sprintf("the TLS hello names another server, %+.100q", hello.ServerName)
	}
	return ""
}

// An overhearing lets the TLS library read a stream, and not answer it.
type overhearing struct {
	net.Conn
	from io.Reader
}

func (o overhearing) Read(room []byte) (int, error)  { return o.from.Read(room) }
func (o overhearing) Write(data []byte) (int, error) { return len(data), nil }

var errHeard = errors.New("the hello has been read")

// readHello is as helloFault, for the hello at the start of a stream. It returns all that it read.
func readHello(from io.Reader, name string) (read []byte, fault string) {
	var copied bytes.Buffer
	fault = "the stream starts as TLS does, but has no valid hello"
	source := overhearing{from: io.TeeReader(io.LimitReader(from, maxHeaderSize), &copied)}

	_ = tls.Server(source, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		fault = helloFault(hello, name)
		return nil, errHeard
	}}).Handshake()
	return copied.Bytes(), fault
}

// peek reads until it is clear whether the stream starts as TLS does, or it ends.
func (v *visit) peek() (isTLS bool, err error) {
	for err == nil && len(v.unread) < len(tlsOpening) && bytes.HasPrefix(tlsOpening, v.unread) {
		err = readInto(v.raw, func(data []byte) error {
			if v.unread = append(v.unread, data...); len(data) == 0 {
				return io.EOF
			}
			return nil
		})
	}
	if err == io.EOF {
		err = nil
	}
	return bytes.HasPrefix(v.unread, tlsOpening), err
}

// checkOpening refuses a stream to a name that is TLS for another, or that should be TLS and is not.
func (v *visit) checkOpening() error {
	isTLS, err := v.peek()
	switch {
	case err != nil:
		return err
	case isTLS:
		read, fault := readHello(v, v.name)
		if v.unread = append(read, v.unread...); fault != "" {
			return v.worker.record(v.inquiry, fault)
		}
	case v.port == httpsPort && len(v.unread) == 0:
		return io.EOF
	case v.port == httpsPort:
		return v.worker.record(v.inquiry, "on port 443 a stream must start with a TLS hello")
	}
	return nil
}
