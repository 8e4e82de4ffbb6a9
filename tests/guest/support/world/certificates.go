// SPDX-License-Identifier: Apache-2.0

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"strings"
	"sync"
	"time"
)

const day = 24 * time.Hour

// flaws names the servers that have something wrong with their certificates.
type flaws struct{ Untrusted, Misnamed, Expired string }

type identity struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// certify makes a key and its certificate. With no signer, the key signs for itself.
func certify(template *x509.Certificate, signer *identity, expiry time.Duration) *identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if signer == nil {
		signer = &identity{template, key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-2*day), time.Now().Add(expiry)
	encoded := must(x509.CreateCertificate(
		rand.Reader, template, signer.certificate, key.Public(), signer.key))
	return &identity{must(x509.ParseCertificate(encoded)), key}
}

func newAuthority(name string) *identity {
	return certify(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageCertSign,
		IsCA: true, BasicConstraintsValid: true,
	}, nil, 30*day)
}

func (i *identity) pem() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.certificate.Raw}))
}

// An issuer has a certificate for whatever name a client asks for.
type issuer struct {
	public, private *identity
	flaws           flaws
	issued          sync.Map
}

func newIssuer(flaws flaws) *issuer {
	return &issuer{
		public: newAuthority("World public"), private: newAuthority("World private"), flaws: flaws,
	}
}

func (i *issuer) issue(name string) *tls.Certificate {
	signer, expiry := i.public, 30*day
	switch name {
	case i.flaws.Untrusted:
		signer = i.private
	case i.flaws.Expired:
		expiry = -day
	case i.flaws.Misnamed, "":
		name = "elsewhere.example.com"
	}
	server := certify(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, signer, expiry)
	return &tls.Certificate{Certificate: [][]byte{server.certificate.Raw}, PrivateKey: server.key}
}

func (i *issuer) config() *tls.Config {
	return &tls.Config{
		GetConfigForClient: recordHello,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			name := strings.ToLower(hello.ServerName)
			found, known := i.issued.Load(name)
			if !known {
				found, _ = i.issued.LoadOrStore(name, i.issue(name))
			}
			return found.(*tls.Certificate), nil
		},
	}
}

func recordHello(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	about := hello.Conn.(*connection).event()
	about["sni"], about["alpn"] = hello.ServerName, hello.SupportedProtos
	journal.add("hello", about)
	return nil, nil
}
