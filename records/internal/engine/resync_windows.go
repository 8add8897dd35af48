package engine

import "os"

// openReader returns nil, since DuckDB opens its file without sharing on Windows.
func openReader(string) (*os.File, error) { return nil, nil }

// resyncFiles does nothing, since it works around the page cache of Unix systems.
func resyncFiles(string) error { return nil }
