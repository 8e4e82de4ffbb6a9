// SPDX-License-Identifier: Apache-2.0

package main

import (
	"encoding/binary"
	"io"
)

// Over TCP, queries for names and the handshakes of peers each come after their size, in two bytes.

func readSized(from io.Reader) ([]byte, error) {
	var size uint16
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	message := make([]byte, size)
	_, err := io.ReadFull(from, message)
	return message, err
}

func writeSized(to io.Writer, message []byte) error {
	_, err := to.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(message))), message...))
	return err
}
