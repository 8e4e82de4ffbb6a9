// SPDX-License-Identifier: Apache-2.0

package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// The first two bytes of a WebSocket frame, as in RFC 6455.
const (
	finalBit    = 0x80
	reservedBit = 0x70
	opcodeBits  = 0x0f
	controlBit  = 0x08

	maxShortSize = 125
	sizeFollows  = 126 // in two bytes
	longFollows  = 127 // in eight
)

var errFrame = errors.New("the server sent a WebSocket frame that the gateway cannot read")

func readFrameHeader(from io.Reader) (first byte, size uint64, err error) {
	var start [2]byte
	var size16 uint16

	if _, err = io.ReadFull(from, start[:]); err != nil {
		return 0, 0, err
	}
	switch size = uint64(start[1]); {
	// A server may neither scramble its frames, nor use an extension that was not agreed.
	case size > longFollows || start[0]&reservedBit != 0 || (start[0]&controlBit != 0 && size > maxShortSize):
		err = errFrame
	case size == sizeFollows:
		err = binary.Read(from, binary.BigEndian, &size16)
		size = uint64(size16)
	case size == longFollows:
		err = binary.Read(from, binary.BigEndian, &size)
	}
	return start[0], size, err
}

func frame(first byte, payload []byte) []byte {
	if len(payload) <= maxShortSize {
		return append([]byte{first, byte(len(payload))}, payload...)
	}
	return append(binary.BigEndian.AppendUint16([]byte{first, sizeFollows}, uint16(len(payload))), payload...)
}

// A piece, and what was held back of the one before, must fit in a frame of the middle size.
const _ = uint16(math.MaxUint16 - 2*pieceSize)

// maskFrames masks each message that a WebSocket server sends, however that is cut into frames.
// It cuts them up anew, as the protocol lets a proxy do.
func maskFrames(from io.Reader, s secrets) io.Reader {
	source, m := bufio.NewReader(from), masker{secrets: s}
	var first byte
	var left uint64

	return &pieceReader{next: func() (_ []byte, err error) {
		if left == 0 {
			if first, left, err = readFrameHeader(source); err != nil {
				return nil, err
			}
		}
		piece := make([]byte, min(left, pieceSize))
		if _, err := io.ReadFull(source, piece); err != nil {
			return nil, err
		}
		left -= uint64(len(piece))
		if first&controlBit != 0 {
			return frame(first, s.mask(piece)), nil
		}
		header := first
		if left > 0 {
			header &^= finalBit
		}
		// The rest of this frame continues the message.
		first &^= opcodeBits
		return frame(header, m.pass(piece, header&finalBit != 0)), nil
	}}
}
