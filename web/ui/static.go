package ui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"
)

//go:embed static
var staticFS embed.FS

// staticFile has a content hash in its URL, so browsers can cache it indefinitely.
type staticFile struct {
	url     string
	content []byte
}

var loadStaticFiles = sync.OnceValue(func() map[string]staticFile {
	files := map[string]staticFile{}
	imports := regexp.MustCompile(`(?m)^(import .*")\./([\w-]+\.js)";$`)
	var load func(name string) staticFile
	load = func(name string) staticFile {
		content, _ := staticFS.ReadFile("static/" + name) // embedded files cannot fail to read
		if path.Ext(name) == ".js" {                      // rewrite imports to the hashed URLs
			content = imports.ReplaceAllFunc(content, func(line []byte) []byte {
				parts := imports.FindSubmatch(line)
				return fmt.Appendf(nil, `%s%s";`, parts[1], load(string(parts[2])).url)
			})
		}
		sum := sha256.Sum256(content)
		return staticFile{fmt.Sprintf("/static/%x-%s", sum[:6], name), content}
	}
	entries, _ := staticFS.ReadDir("static")
	for _, entry := range entries {
		files[entry.Name()] = load(entry.Name())
	}
	return files
})

// GetStaticURL returns the URL of a file in the static directory.
func GetStaticURL(name string) string {
	file, found := loadStaticFiles()[name]
	if !found {
		panic(fmt.Sprintf("ui: static file %q does not exist", name))
	}
	return file.url
}

// ManifestPath is the path of the web app manifest.
const ManifestPath = "/manifest.webmanifest"

// ServeManifest lets a browser install Croft as an app.
func ServeManifest(w http.ResponseWriter, _ *http.Request) {
	var icons []map[string]string
	for _, size := range []string{"192", "512"} {
		icons = append(icons, map[string]string{"src": GetStaticURL("chat-icon-" + size + ".png"), "sizes": size + "x" + size, "type": "image/png"})
	}
	w.Header().Set("Content-Type", "application/manifest+json")
	_ = json.NewEncoder(w).Encode(map[string]any{ // fails only if the client disconnected
		"id": "/", "name": "Croft", "short_name": "Croft", "start_url": "/", "scope": "/", "display": "standalone",
		"background_color": "#f6f6f4", "theme_color": "#2b6a4d", "icons": icons,
	})
}

// ServeStaticFile sends the file that the path value "name" identifies by hash and name. It reports whether that file exists.
func ServeStaticFile(w http.ResponseWriter, r *http.Request) bool {
	_, name, _ := strings.Cut(r.PathValue("name"), "-")
	file := loadStaticFiles()[name]
	if file.url != r.URL.Path {
		return false
	}
	w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(file.content))
	return true
}

// ReadStaticFile returns the content of a file in the static directory.
func ReadStaticFile(name string) []byte { return loadStaticFiles()[name].content }
