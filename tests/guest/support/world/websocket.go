// SPDX-License-Identifier: Apache-2.0

package main

import (
	"io"
	"net/http"

	"golang.org/x/net/websocket"
)

// serveWebSocket sends the request's head as the first message, and then echoes.
func serveWebSocket(w http.ResponseWriter, r *http.Request, split bool) {
	if r.ProtoMajor != 1 {
		http.Error(w, "a WebSocket needs HTTP/1.1", http.StatusHTTPVersionNotSupported)
		return
	}
	websocket.Server{Handler: func(socket *websocket.Conn) {
		if split {
			sendFragments(streamOf(r), head(r))
		} else {
			websocket.Message.Send(socket, head(r))
		}
		for received := (message{}); verbatim.Receive(socket, &received) == nil; {
			verbatim.Send(socket, received)
		}
	}}.ServeHTTP(w, r)
}

type message struct {
	data []byte
	kind byte
}

// verbatim keeps text as text, and binary as binary.
var verbatim = websocket.Codec{
	Marshal: func(value any) ([]byte, byte, error) {
		return value.(message).data, value.(message).kind, nil
	},
	Unmarshal: func(data []byte, kind byte, value any) error {
		*value.(*message) = message{data, kind}
		return nil
	},
}

// sendFragments sends a text message with one byte in each frame, which the library cannot do.
func sendFragments(stream io.Writer, text string) {
	const final = 0x80
	for i := range len(text) {
		start := byte(websocket.ContinuationFrame)
		if i == 0 {
			start = websocket.TextFrame
		}
		if i == len(text)-1 {
			start |= final
		}
		stream.Write([]byte{start, 1, text[i]})
	}
}
