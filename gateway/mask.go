// SPDX-License-Identifier: Apache-2.0

package main

import (
	"bytes"
	"io"
	"slices"
)

// What is read at once, to be searched.
const pieceSize = 16 << 10

type secrets [][]byte

// mask overwrites each secret in `data` with as many stars, so that no length changes.
func (s secrets) mask(data []byte) []byte {
	for _, secret := range s {
		for rest := data; len(secret) > 0; rest = rest[len(secret):] {
			at := bytes.Index(rest, secret)
			if at < 0 {
				break
			}
			rest = rest[at:]
			copy(rest, bytes.Repeat([]byte{'*'}, len(secret)))
		}
	}
	return data
}

func isTokenByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || bytes.IndexByte([]byte("-_.~+/="), b) >= 0
}

func isPrintable(b byte) bool { return ' ' <= b && b <= '~' }

// undecided says how much of the end of `data` could be the start of a secret. It goes only by the
// kind of each byte. If it compared them, a job could have a server echo guesses, and learn a
// secret byte by byte from which are held back.
func (s secrets) undecided(data []byte) int {
	longest, fits := 0, isTokenByte
	for _, secret := range s {
		longest = max(longest, len(secret))
		if slices.ContainsFunc(secret, func(b byte) bool { return !isTokenByte(b) }) {
			fits = isPrintable
		}
	}
	count := 0
	for count < min(len(data), longest-1) && fits(data[len(data)-1-count]) {
		count++
	}
	return count
}

// A masker masks a stream that comes in pieces.
type masker struct {
	secrets secrets
	held    []byte
}

// pass takes a piece, and gives what is safe to send on.
func (m *masker) pass(piece []byte, isLast bool) []byte {
	data := m.secrets.mask(append(m.held, piece...))
	safe := len(data)
	if !isLast {
		safe -= m.secrets.undecided(data)
	}
	m.held = slices.Clone(data[safe:])
	return data[:safe]
}

// A pieceReader reads what `next` gives, until that fails.
type pieceReader struct {
	next  func() ([]byte, error)
	ready []byte
	err   error
}

func (r *pieceReader) Read(room []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil {
		r.ready, r.err = r.next()
	}
	if len(r.ready) == 0 {
		return 0, r.err
	}
	count := copy(room, r.ready)
	r.ready = r.ready[count:]
	return count, nil
}

// maskStream drops what it has held back if the stream breaks off.
func maskStream(from io.Reader, s secrets) io.Reader {
	m, room := masker{secrets: s}, make([]byte, pieceSize)
	return &pieceReader{next: func() ([]byte, error) {
		count, err := from.Read(room)
		return m.pass(room[:count], err == io.EOF), err
	}}
}
