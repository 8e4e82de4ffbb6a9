// SPDX-License-Identifier: Apache-2.0

package main

import (
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
)

// A site answers by the last segment of the path, so that every page is under every prefix. It
// never tidies a path.
type site struct {
	files string
	held  gate
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if files := s.filesFor(r); files != nil {
		files.ServeHTTP(w, r)
		return
	}
	page := path.Base(r.URL.Path)
	if page == "sink" {
		summarize(w, r.Body)
		return
	}
	if page == "early-sink" {
		control := http.NewResponseController(w)
		control.EnableFullDuplex()
		io.WriteString(w, "go on\n")
		control.Flush()
		summarize(w, r.Body)
		return
	}
	io.Copy(io.Discard, r.Body)
	switch page {
	case "silence":
		<-s.held.next()
	case "echo":
		echo(w, r, w)
	case "echo-split":
		echo(w, r, trickle{w})
	case "echo-gzip":
		w.Header().Set("Content-Encoding", "gzip")
		compressed := gzip.NewWriter(w)
		echo(w, r, compressed)
		compressed.Close()
	case "redirect":
		status, _ := strconv.Atoi(r.URL.Query().Get("status"))
		w.Header().Set("Location", r.URL.Query().Get("to"))
		w.WriteHeader(cmp.Or(status, http.StatusFound))
	case "stream":
		s.stream(w, r)
	case "bytes":
		length, _ := strconv.ParseInt(r.URL.Query().Get("n"), 10, 64)
		w.Header().Set("Content-Length", fmt.Sprint(length))
		io.CopyN(w, zeros{}, length)
	case "ws", "ws-split":
		serveWebSocket(w, r, page == "ws-split")
	default:
		io.WriteString(w, "ok")
	}
}

// summarize writes the length and the SHA-256 of all that there is to read.
func summarize(w io.Writer, r io.Reader) {
	digest := sha256.New()
	length, _ := io.Copy(digest, r)
	fmt.Fprintf(w, "%d %x\n", length, digest.Sum(nil))
}

// head gives the request line and the headers, each on a line.
func head(r *http.Request) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s %s %s\nHost: %s\n", r.Method, r.RequestURI, r.Proto, r.Host)
	r.Header.Write(&text)
	return strings.ReplaceAll(text.String(), "\r\n", "\n")
}

func echo(w http.ResponseWriter, r *http.Request, body io.Writer) {
	text := head(r)
	line, _, _ := strings.Cut(text, "\n")
	w.Header().Set("Echo-Request", line)
	for name, values := range r.Header {
		w.Header()["Echo-"+name] = values
	}
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("Trailer", "Echo-Trailer")
	io.WriteString(body, text)
	w.Header().Set("Echo-Trailer", strings.ReplaceAll(strings.TrimSpace(text), "\n", " | "))
}

func (s *site) stream(w http.ResponseWriter, r *http.Request) {
	released := s.held.next()
	io.WriteString(w, "first\n")
	http.NewResponseController(w).Flush()
	select {
	case <-released:
		io.WriteString(w, "second\n")
	case <-r.Context().Done():
	}
}

// A trickle sends each byte by itself.
type trickle struct{ http.ResponseWriter }

func (t trickle) Write(data []byte) (int, error) {
	for i := range data {
		if _, err := t.ResponseWriter.Write(data[i : i+1]); err != nil {
			return i, err
		}
		http.NewResponseController(t.ResponseWriter).Flush()
	}
	return len(data), nil
}

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}

// A gate lets through those who are waiting when it is released, and holds those who come later.
type gate struct {
	mutex   sync.Mutex
	waiting []chan struct{}
}

func (g *gate) next() <-chan struct{} {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	released := make(chan struct{})
	g.waiting = append(g.waiting, released)
	return released
}

func (g *gate) release() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for _, released := range g.waiting {
		close(released)
	}
	g.waiting = nil
}
