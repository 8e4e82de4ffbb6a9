// SPDX-License-Identifier: Apache-2.0

// World stands in for the internet inside a guest, and records all that reaches it.
//
// world.py drives it. Standard input carries the settings and then commands, each a JSON value,
// and each is answered with one line of JSON. It ends with its input.
package main

import (
	"encoding/json"
	"log"
	"net"
	"net/netip"
	"os"
)

type settings struct {
	// It listens on these and on no others.
	Addresses []netip.Addr
	Ports     struct {
		DNS, HTTP, Echo, Sink, Proxy uint16
		HTTPS                        []uint16
	}
	// The answers to successive queries for each name. The last is repeated.
	Names map[string][][]netip.Addr
	Flaws flaws
	Files string
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var config settings
	check(input.Decode(&config))

	names := &zone{answers: config.Names, asked: map[question]int{}}
	issuer := newIssuer(config.Flaws)
	site := &site{files: config.Files}
	for _, address := range config.Addresses {
		tcp := func(port uint16) net.Listener { return listen(netip.AddrPortFrom(address, port)) }
		udp := func(port uint16) net.PacketConn {
			return must(net.ListenPacket("udp", netip.AddrPortFrom(address, port).String()))
		}
		go serveDatagrams(udp(config.Ports.DNS), names.answer)
		go serveStreams(tcp(config.Ports.DNS), names.answerStream)
		go serveDatagrams(udp(config.Ports.Echo), echoDatagram)
		go serveStreams(tcp(config.Ports.Echo), echoStream)
		go serveStreams(tcp(config.Ports.Sink), drainStream)
		go newServer(proxy{names, config.Addresses}, nil).Serve(tcp(config.Ports.Proxy))
		go newServer(site, nil).Serve(tcp(config.Ports.HTTP))
		for _, port := range config.Ports.HTTPS {
			go newServer(site, issuer.config()).ServeTLS(tcp(port), "", "")
		}
	}
	check(output.Encode(map[string]string{
		"public": issuer.public.pem(), "private": issuer.private.pem(),
	}))

	for command := ""; input.Decode(&command) == nil; {
		switch command {
		case "received":
		case "clear":
			journal.clear()
			names.forget()
		case "release":
			site.held.release()
		default:
			log.Fatalf("unknown command %q", command)
		}
		check(output.Encode(journal.encoded()))
	}
}
