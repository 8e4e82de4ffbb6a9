// SPDX-License-Identifier: Apache-2.0

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"citadel/build/go/wire"
)

// `citadel run` fetches from these what the job is to trust. See cli/run/trust.c.
var (
	authorityPlace = netip.MustParseAddrPort("240.0.0.2:1")
	javaStorePlace = netip.MustParseAddrPort("240.0.0.2:2")
)

const (
	// The caller that had the network connected.
	runOwner = 1

	day          = 24 * time.Hour
	leafLifetime = 30 * day
)

// An authority vouches to the job for the names under which the gateway ends TLS. Its key comes
// from the monitor, and is the same for all runs of one user under one label.
type authority struct {
	lock sync.Mutex
	// nil until first needed.
	root   *tls.Certificate
	leaves cache[string, *tls.Certificate]
	// Held while a bundle is in memory.
	converting sync.Mutex
}

func issue(template *x509.Certificate, key *ecdsa.PrivateKey, signer *tls.Certificate) (*tls.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// makeRoot gives certificates that stand for each other, so a run can keep the first that it saw.
func makeRoot(secret []byte) (*tls.Certificate, error) {
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), secret)
	if err != nil {
		return nil, err
	}
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: fmt.Sprintf("Citadel gateway %.8x", sha256.Sum256(public))},
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	return issue(template, key, &tls.Certificate{Leaf: template, PrivateKey: key})
}

func (w *worker) root() (*tls.Certificate, error) {
	a := &w.authority
	a.lock.Lock()
	defer a.lock.Unlock()
	if a.root != nil {
		return a.root, nil
	}
	_, result, err := w.kernel.relay(&wire.Errand{Kind: wire.ErrandKind_ERRAND_KIND_ASK, Caller: runOwner},
		&wire.Call{Call: &wire.Call_Authority{Authority: &wire.AuthorityCall{}}})
	if err == nil {
		a.root, err = makeRoot(result.GetAuthority())
	}
	return a.root, err
}

func (w *worker) certificateFor(name string) (*tls.Certificate, error) {
	now := time.Now()
	if known, found := w.authority.leaves.get(name); found && known.Leaf.NotAfter.Sub(now) > day {
		return known, nil
	}
	root, err := w.root()
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	leaf, err := issue(&x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"Citadel gateway"}},
		DNSNames:    []string{name},
		NotBefore:   now.Add(-day),
		NotAfter:    now.Add(leafLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, key, root)
	if err == nil {
		w.authority.leaves.put(name, leaf)
	}
	return leaf, err
}

func (v *visit) deliver(data []byte, err error) {
	if err == nil {
		_, err = v.Write(data)
	}
	if err != nil {
		v.reset()
	}
	v.Close()
}

// serveAuthority sends the authority's certificate.
func (v *visit) serveAuthority() {
	root, err := v.worker.root()
	if err != nil {
		v.reset()
		return
	}
	v.deliver(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Leaf.Raw}), nil)
}

func javaStore(bundle []byte) ([]byte, error) {
	var entries []pkcs12.TrustStoreEntry
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			entries = append(entries, pkcs12.TrustStoreEntry{Cert: certificate, FriendlyName: strconv.Itoa(len(entries))})
		}
	}
	return pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
}

// serveJavaStore takes certificates in PEM, and sends them back in the form that Java reads.
func (v *visit) serveJavaStore() {
	v.worker.authority.converting.Lock()
	defer v.worker.authority.converting.Unlock()
	_ = v.SetDeadline(time.Now().Add(openingTime))
	bundle, err := io.ReadAll(io.LimitReader(v, maxBundleSize))
	if err != nil {
		v.reset()
		return
	}
	v.deliver(javaStore(bundle))
}
