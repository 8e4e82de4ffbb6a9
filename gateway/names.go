// SPDX-License-Identifier: Apache-2.0

package main

import (
	"encoding/binary"
	"hash/crc32"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	dnsPort    = 53
	hostSuffix = ".citadel"
	// In seconds. A worker that replaces a dead one knows a name only once it is asked again.
	nameLifetime = 1
	// Numbers below this stand for no name.
	firstNumber = 256
	numberCount = 1 << 24
)

// The kernel's hooks/steer.c has the same two.
var (
	madeUp4 = netip.MustParsePrefix("240.0.0.0/8")
	madeUp6 = netip.MustParsePrefix("100::/64")
)

// names is the run's name server. It gives every name a number, which is the end of two made-up
// addresses, and passes no query on.
type names struct {
	lock     sync.Mutex
	byNumber map[uint32]string
	// Gives the address of a peer in shared networks, or of this host for "".
	findHost func(name string) (netip.Addr, error)
}

func isMadeUp(address netip.Addr) bool {
	return madeUp4.Contains(address) || madeUp6.Contains(address)
}

func numberAt(address netip.Addr) uint32 {
	return binary.BigEndian.Uint32(addressBytes(address)[12:]) % numberCount
}

func addressOf(number uint32, within netip.Prefix) netip.Addr {
	bytes := within.Addr().AsSlice()
	end := bytes[len(bytes)-4:]
	binary.BigEndian.PutUint32(end, binary.BigEndian.Uint32(end)|number)
	address, _ := netip.AddrFromSlice(bytes)
	return address
}

// number comes from the name itself, so that an address which a program has kept does not lead
// to another name in another worker. It is 0 if there is no room.
func (n *names) number(name string) uint32 {
	n.lock.Lock()
	defer n.lock.Unlock()
	number := crc32.ChecksumIEEE([]byte(name)) % numberCount
	for number < firstNumber || (n.byNumber[number] != "" && n.byNumber[number] != name) {
		number = (number + 1) % numberCount
	}
	if n.byNumber[number] == "" {
		if len(n.byNumber) >= maxNames {
			return 0
		}
		if n.byNumber == nil {
			n.byNumber = map[uint32]string{}
		}
		n.byNumber[number] = name
	}
	return number
}

// at returns "" if no name was given that made-up address.
func (n *names) at(address netip.Addr) string {
	n.lock.Lock()
	defer n.lock.Unlock()
	return n.byNumber[numberAt(address)]
}

// plainName gives the one spelling in which names are compared, or "" if no host can have it.
func plainName(text string) string {
	if strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.") != "" {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(text, "."))
}

func isOwnName(name string) bool {
	own, _ := os.Hostname()
	return name == "localhost" || strings.HasSuffix(name, ".localhost") || name == plainName(own)
}

// hostAddress is not valid unless the name is HOST.citadel, for a peer or for this host.
func (n *names) hostAddress(name string) (netip.Addr, error) {
	host, found := strings.CutSuffix(name, hostSuffix)
	if !found || host == "" || n.findHost == nil {
		return netip.Addr{}, nil
	}
	address, err := n.findHost(host)
	own, _ := os.Hostname()
	own, _, _ = strings.Cut(plainName(own), ".")
	if err == nil && !address.IsValid() && (host == own || host == "localhost") {
		return n.findHost("")
	}
	return address, err
}

func (n *names) resolve(asked dnsmessage.Question) (dnsmessage.RCode, dnsmessage.ResourceBody) {
	name := plainName(asked.Name.String())
	v4, v6 := netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()

	if name == "" || asked.Type == dnsmessage.TypePTR {
		return dnsmessage.RCodeNameError, nil
	}
	if asked.Type != dnsmessage.TypeA && asked.Type != dnsmessage.TypeAAAA {
		return dnsmessage.RCodeSuccess, nil
	}
	if address, err := n.hostAddress(name); err != nil {
		return dnsmessage.RCodeServerFailure, nil
	} else if address.IsValid() && asked.Type == dnsmessage.TypeA {
		return dnsmessage.RCodeSuccess, &dnsmessage.AResource{A: address.As4()}
	} else if address.IsValid() {
		return dnsmessage.RCodeSuccess, nil
	}
	if !isOwnName(name) {
		number := n.number(name)
		if number == 0 {
			return dnsmessage.RCodeServerFailure, nil
		}
		v4, v6 = addressOf(number, madeUp4), addressOf(number, madeUp6)
	}
	if asked.Type == dnsmessage.TypeA {
		return dnsmessage.RCodeSuccess, &dnsmessage.AResource{A: v4.As4()}
	}
	return dnsmessage.RCodeSuccess, &dnsmessage.AAAAResource{AAAA: v6.As16()}
}

// answer returns nil for what is no query.
func (n *names) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, Response: true, OpCode: header.OpCode, Authoritative: true,
		RecursionDesired: header.RecursionDesired, RecursionAvailable: true, RCode: dnsmessage.RCodeFormatError,
	}}
	if asked, err := parser.Question(); err == nil && header.OpCode == 0 {
		var body dnsmessage.ResourceBody
		reply.Questions = []dnsmessage.Question{asked}
		if reply.RCode, body = n.resolve(asked); body != nil {
			about := dnsmessage.ResourceHeader{Name: asked.Name, Class: dnsmessage.ClassINET, TTL: nameLifetime}
			reply.Answers = []dnsmessage.Resource{{Header: about, Body: body}}
		}
	}
	packed, _ := reply.Pack()
	return packed
}

// serveStream answers queries over TCP, where each comes after its length.
func (n *names) serveStream(conn net.Conn) {
	defer conn.Close()
	for {
		query, err := readSized(conn)
		if err != nil {
			return
		}
		if reply := n.answer(query); reply == nil || writeSized(conn, reply) != nil {
			return
		}
	}
}
