// SPDX-License-Identifier: Apache-2.0

package main

import (
	"net/http"
	"net/http/cgi"
	"os"
	"path/filepath"
	"strings"
)

// filesFor gives what serves the request from the folder, if anything does. The whole folder is
// under /files/, and a folder in it that is named after a host is that host's root.
func (s *site) filesFor(r *http.Request) http.Handler {
	folder, prefix := s.files, "/files"
	if !strings.HasPrefix(r.URL.Path, prefix+"/") {
		folder, prefix = filepath.Join(s.files, r.Host), ""
		if _, err := os.Stat(folder); err != nil || !filepath.IsLocal(r.Host) {
			return nil
		}
	}
	switch {
	case strings.Contains(r.URL.Path, ".git/"):
		return &cgi.Handler{
			Path: "/usr/bin/git", Args: []string{"http-backend"}, Root: prefix, Dir: folder,
			// Having a user lets a client push.
			Env: []string{"GIT_PROJECT_ROOT=" + folder, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=world"},
		}
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		return http.StripPrefix(prefix, http.FileServer(http.Dir(folder)))
	}
	return nil
}
