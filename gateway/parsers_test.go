// SPDX-License-Identifier: Apache-2.0

package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/dns/dnsmessage"
)

const testName = "api.example.com"

// An address in an answer leads back to the name that was asked for, and to no other.
func FuzzNames(f *testing.F) {
	for _, name := range []string{testName + ".", "API.Example.com.", "localhost.", "a\x00b."} {
		for _, kind := range []dnsmessage.Type{dnsmessage.TypeA, dnsmessage.TypeAAAA, dnsmessage.TypeTXT} {
			asked := dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}
			packed, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{asked}}).Pack()
			f.Add(packed)
		}
	}
	f.Fuzz(func(t *testing.T, query []byte) {
		var table names
		var reply dnsmessage.Message
		packed := table.answer(query)
		if packed == nil {
			return
		}
		if err := reply.Unpack(packed); err != nil {
			t.Fatal(err)
		}
		for _, record := range reply.Answers {
			var address netip.Addr
			switch body := record.Body.(type) {
			case *dnsmessage.AResource:
				address = netip.AddrFrom4(body.A)
			case *dnsmessage.AAAAResource:
				address = netip.AddrFrom16(body.AAAA)
			}
			asked := reply.Questions[0].Name.String()
			if !address.IsLoopback() && (!isMadeUp(address) || !strings.EqualFold(table.at(address)+".", asked)) {
				t.Fatalf("%q is at %v, which leads to %q", asked, address, table.at(address))
			}
		}
	})
}

func TestNamesStayApartUpToTheLimit(t *testing.T) {
	var table names
	name := func(i int) string {
		return netip.AddrFrom4([4]byte{1, byte(i >> 16), byte(i >> 8), byte(i)}).String() + ".example.com"
	}
	for i := range maxNames {
		if number := table.number(name(i)); table.at(addressOf(number, madeUp6)) != name(i) {
			t.Fatalf("%s has the number %d", name(i), number)
		}
	}
	if table.number(name(maxNames)) != 0 || table.number(name(0)) == 0 {
		t.Fatal("a full table must refuse new names, and keep the old")
	}
}

type recorder struct {
	net.Conn
	written *bytes.Buffer
}

func (r recorder) Read([]byte) (int, error)       { return 0, io.EOF }
func (r recorder) Write(data []byte) (int, error) { return r.written.Write(data) }

func helloFor(name string) []byte {
	var written bytes.Buffer
	_ = tls.Client(recorder{written: &written}, &tls.Config{ServerName: name, CurvePreferences: []tls.CurveID{tls.X25519}}).Handshake()
	return written.Bytes()
}

// What was read is sent on as it came, and how it arrives does not change the verdict.
func FuzzHello(f *testing.F) {
	f.Add(helloFor(testName))
	f.Add(helloFor("git.example.com"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		read, fault := readHello(bytes.NewReader(stream), testName)
		_, slowly := readHello(iotest.OneByteReader(bytes.NewReader(stream)), testName)
		if !bytes.HasPrefix(stream, read) || fault != slowly {
			t.Fatalf("%q, and byte by byte %q", fault, slowly)
		}
		if _, other := readHello(bytes.NewReader(stream), "git.example.com"); fault == "" && other == "" {
			t.Fatal("it passes for two names")
		}
	})
}

// The server is sent the host, the method and the path that the monitor is asked about.
func FuzzRequest(f *testing.F) {
	for _, target := range []string{"/a/b?c;d", "/a%2Fb/{x}", "//a", "https://api.example.com/a#b", "/a?"} {
		f.Add("GET " + target + " HTTP/1.1\r\nHost: API.example.com:443\r\n\r\n")
	}
	f.Add("POST / HTTP/1.1\r\nHost: api.example.com\r\nContent-Length: 1\r\n\r\nx")
	f.Fuzz(func(t *testing.T, text string) {
		request, err := http.ReadRequest(bufio.NewReader(strings.NewReader(text)))
		if err != nil {
			return
		}
		q, fault := readRequest(question{name: testName, port: httpsPort}, request)
		// The monitor refuses the last two.
		if fault != "" || !strings.HasPrefix(q.path, "/") || q.method == http.MethodConnect {
			return
		}
		proxied := &httputil.ProxyRequest{In: request, Out: request.Clone(t.Context())}
		rewrite(proxied, q, nil)
		var sent bytes.Buffer
		if proxied.Out.Write(&sent) != nil {
			return
		}
		line, rest, _ := strings.Cut(sent.String(), "\r\n")
		method, target, _ := strings.Cut(strings.TrimSuffix(line, " HTTP/1.1"), " ")
		path, _, _ := strings.Cut(target, "?")
		_, body, _ := strings.Cut(rest, "\r\n\r\n")
		if method != q.method || path != q.path || !strings.HasPrefix(rest, "Host: "+testName+"\r\n") || (body != "" && !q.hasMore) {
			t.Fatalf("judged %+v, and sent %q", q, sent.String())
		}
	})
}

func TestAnEscapedSlashStaysEscaped(t *testing.T) {
	for given, expected := range map[string]string{"/a%2Fb/x|y": "/a%2Fb/x%7Cy", "/@a%2fb": "/@a%2fb", "/a|b%2Fc": "/a%7Cb%2Fc"} {
		if target, _ := url.ParseRequestURI(given); escapedPath(target) != expected {
			t.Errorf("%s became %s", given, escapedPath(target))
		}
	}
}

// Two secrets that cannot overlap. The second has bytes that a token does not.
var testSecrets = []secrets{{[]byte("sk-12345")}, {[]byte("sk-12345"), []byte("pass word!")}}

func maskedWhole(s secrets, data []byte) []byte {
	for _, secret := range s {
		data = bytes.ReplaceAll(data, secret, bytes.Repeat([]byte("*"), len(secret)))
	}
	return data
}

// A stream is masked as its whole would be, wherever it is cut.
func FuzzMask(f *testing.F) {
	f.Add([]byte("sk-1sk-12345, pass word! sk-12345"), uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		for _, s := range testSecrets {
			var pieces []io.Reader
			for piece := range slices.Chunk(data, int(size)+1) {
				pieces = append(pieces, bytes.NewReader(piece))
			}
			masked, err := io.ReadAll(maskStream(io.MultiReader(pieces...), s))
			if err != nil || !bytes.Equal(masked, maskedWhole(s, data)) {
				t.Fatalf("%q gave %q, %v", data, masked, err)
			}
		}
	})
}

func TestWhatIsHeldBackDoesNotDependOnAGuess(t *testing.T) {
	for _, guess := range []string{"sk-1", "sk-9", "xy-1"} {
		m := masker{secrets: testSecrets[0]}
		if passed := m.pass([]byte("echo: "+guess), false); string(passed) != "echo: " {
			t.Errorf("for %q it passed %q", guess, passed)
		}
	}
}

// messages gives the whole messages in a stream of frames, each after its opcode.
func messages(stream []byte) (found [][]byte) {
	var message []byte
	for source := bytes.NewReader(stream); ; {
		first, size, err := readFrameHeader(source)
		if err != nil || size > uint64(source.Len()) {
			return found
		}
		payload := make([]byte, size)
		_, _ = source.Read(payload)
		if first&controlBit != 0 {
			found = append(found, append([]byte{first}, payload...))
			continue
		}
		if message == nil {
			message = []byte{first & opcodeBits}
		}
		if message = append(message, payload...); first&finalBit != 0 {
			found, message = append(found, message), nil
		}
	}
}

// The same messages come out, masked.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x01\x04sk-1\x89\x08sk-12345\x80\x042345\x82\x00"))
	long := slices.Concat(bytes.Repeat([]byte("x"), pieceSize-3), []byte("sk-12345"))
	f.Add(frame(finalBit|2, long))
	f.Add([]byte("\x81\x7f\x00\x00\x00\x00\x00\x00\x00\x0apass word!"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		for _, s := range testSecrets {
			masked, _ := io.ReadAll(maskFrames(bytes.NewReader(stream), s))
			expected := messages(stream)
			for i := range expected {
				expected[i] = maskedWhole(s, expected[i])
			}
			if !slices.EqualFunc(messages(masked), expected, bytes.Equal) {
				t.Fatalf("%q gave %q", stream, masked)
			}
		}
	})
}
