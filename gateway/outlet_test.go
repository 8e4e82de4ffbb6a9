// SPDX-License-Identifier: Apache-2.0

package main

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
)

// net/http closes the socket of a request that is cancelled. If that was a cut, what is still
// queued must not be sent.
func TestClosingAnOutletThatWasCutResetsIt(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()

	for isCut, expected := range map[bool]error{false: nil, true: syscall.ECONNRESET} {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		server, _ := listener.Accept()
		_ = conn.(*net.TCPConn).SetLinger(0)
		w := &worker{outlets: make(quota, 1)}
		w.outlets.await()

		(&outlet{Conn: conn, worker: w, errand: errand{isCut: func() bool { return isCut }}}).Close()
		if _, err := io.ReadAll(server); !errors.Is(err, expected) {
			t.Errorf("cut %v: the server got %v", isCut, err)
		}
	}
}
