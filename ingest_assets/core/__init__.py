"""What every other package builds on: settings, kinds, columns, paths, fingerprints and SQL quoting."""
