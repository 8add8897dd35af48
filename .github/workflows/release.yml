# A tag such as v1.2.3 drafts a release, with an archive for each platform.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  archive:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Linux on offer, since the binary needs a C library as new as its builder's.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      # Embedded files must be the same on every platform.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - if: runner.os == 'Windows'
        id: msys2
        uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          install: mingw-w64-ucrt-x86_64-gcc
      - if: runner.os == 'Windows'
        name: Use the compiler that DuckDB's libraries need
        run: printf '%s\\ucrt64\\bin\n' "$MSYS2" >>"$GITHUB_PATH"
        env:
          MSYS2: ${{ steps.msys2.outputs.msys2-location }}
      - run: scripts/dist "$GITHUB_REF_NAME"
        env:
          GOFLAGS: -trimpath
      - name: Run the demo from the archive
        run: |
          mkdir unpacked && tar -xzf dist/*.tar.gz -C unpacked --strip-components=1
          unpacked/croft --demo --data unpacked/data >log 2>&1 &
          for _ in $(seq 90); do grep -q 'Croft is running' log || sleep 1; done
          kill $!
          grep 'The run is completed' log || { cat log; exit 1; }
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/*

  release:
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/* packaging/install.sh
        env:
          GH_TOKEN: ${{ github.token }}
