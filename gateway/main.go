// SPDX-License-Identifier: Apache-2.0

// Citadel-gateway connects isolated runs to the destinations that the policy releases them to.
//
// One process, the broker, has no label and sees no data. It starts a worker for each run that uses
// its network. A worker has the run's label, so the kernel confines it as it does the job, and lets
// it use a socket of the host's only while the monitor gives that socket a pass.
// docs/internals/gateway.md follows a connection through these files.
package main

import (
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"time"
)

const usage = `usage: citadel-gateway <>/dev/citadel-gateway

Connects runs of 'citadel run --isolate' to the destinations that the policy names.
citadel-gateway.service starts it. See citadel-gateway(8).
`

const (
	exitUsage    = 2
	exitSettings = 78
)

// The build sets it.
var version string

type settings struct {
	// nil if there is no upstream proxy.
	proxy *url.URL
	// Also the names that `hosts` rows place go through it.
	proxyAll bool
	// How long a connection may carry nothing.
	idle time.Duration
}

// No error quotes the proxy's URL, which may hold a password.
func readSettings() (settings, error) {
	s := settings{idle: time.Hour}
	var err error

	if text := os.Getenv("CITADEL_GATEWAY_IDLE"); text != "" {
		if s.idle, err = time.ParseDuration(text); err != nil || s.idle < time.Second {
			return s, fmt.Errorf("CITADEL_GATEWAY_IDLE is %q, and must be a time such as 90s or 2h", text)
		}
	}
	if text := os.Getenv("CITADEL_GATEWAY_PROXY"); text != "" {
		s.proxy, err = url.Parse(text)
		if err != nil || s.proxy.Scheme != "http" || s.proxy.Hostname() == "" || s.proxy.Port() == "" {
			return s, errors.New("CITADEL_GATEWAY_PROXY must be http://[USER:PASSWORD@]HOST:PORT")
		}
	}
	switch text := os.Getenv("CITADEL_GATEWAY_PROXY_NAMES"); text {
	case "", "public":
	case "all":
		s.proxyAll = true
	default:
		return s, fmt.Errorf("CITADEL_GATEWAY_PROXY_NAMES is %q, and must be public or all", text)
	}
	return s, nil
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("citadel-gateway: ")
	s, err := readSettings()
	alone := len(os.Args) == 2

	switch {
	case alone && os.Args[1] == "--help":
		fmt.Print(usage)
	case alone && os.Args[1] == "--version":
		fmt.Println("citadel-gateway", version)
	case err != nil:
		log.Print(err)
		os.Exit(exitSettings)
	case alone && os.Args[1] == workerArgument:
		os.Exit(work(s))
	case len(os.Args) == 1:
		log.Fatal(runBroker(s))
	default:
		fmt.Fprint(os.Stderr, usage)
		os.Exit(exitUsage)
	}
}
