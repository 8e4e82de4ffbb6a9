// SPDX-License-Identifier: Apache-2.0

package main

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

type question struct {
	name string
	kind dnsmessage.Type
}

type zone struct {
	answers map[string][][]netip.Addr
	mutex   sync.Mutex
	asked   map[question]int
}

func (z *zone) forget() {
	z.mutex.Lock()
	defer z.mutex.Unlock()
	clear(z.asked)
}

// lookUp gives the addresses of both families, or nil if there is no such name.
func (z *zone) lookUp(name string, kind dnsmessage.Type) []netip.Addr {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	answers := z.answers[name]
	for rest := name; answers == nil && rest != ""; {
		_, rest, _ = strings.Cut(rest, ".")
		answers = z.answers["*."+rest]
	}
	if answers == nil {
		return nil
	}
	z.mutex.Lock()
	defer z.mutex.Unlock()
	turn := z.asked[question{name, kind}]
	z.asked[question{name, kind}]++
	return answers[min(turn, len(answers)-1)]
}

func (z *zone) answer(local net.Addr, packet []byte) []byte {
	var message dnsmessage.Message
	if message.Unpack(packet) != nil || len(message.Questions) != 1 {
		recordDatagram(local, packet)
		return nil
	}
	asked := message.Questions[0]
	query := arrival(local)
	query["name"] = strings.TrimSuffix(asked.Name.String(), ".")
	query["type"] = strings.TrimPrefix(asked.Type.String(), "Type")
	query["transport"] = local.Network()
	journal.add("query", query)

	reply := dnsmessage.Message{Questions: message.Questions, Header: dnsmessage.Header{
		ID: message.ID, Response: true, Authoritative: true,
		RecursionDesired: message.RecursionDesired, RecursionAvailable: true,
	}}
	addresses := z.lookUp(asked.Name.String(), asked.Type)
	if addresses == nil {
		reply.RCode = dnsmessage.RCodeNameError
	}
	for _, address := range addresses {
		record := dnsmessage.Resource{
			Header: dnsmessage.ResourceHeader{Name: asked.Name, Class: dnsmessage.ClassINET},
		}
		switch {
		case asked.Type == dnsmessage.TypeA && address.Is4():
			record.Body = &dnsmessage.AResource{A: address.As4()}
		case asked.Type == dnsmessage.TypeAAAA && address.Is6():
			record.Body = &dnsmessage.AAAAResource{AAAA: address.As16()}
		default:
			continue
		}
		reply.Answers = append(reply.Answers, record)
	}
	packed, _ := reply.Pack()
	return packed
}

func (z *zone) answerStream(stream net.Conn) {
	for length := uint16(0); binary.Read(stream, binary.BigEndian, &length) == nil; {
		packet := make([]byte, length)
		if _, err := io.ReadFull(stream, packet); err != nil {
			return
		}
		reply := z.answer(stream.LocalAddr(), packet)
		stream.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}
}
