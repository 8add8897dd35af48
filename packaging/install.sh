#!/bin/sh
# Installs or upgrades Croft on Linux or macOS. It needs no root.
#
#   sh install.sh RELEASE [DIRECTORY]
#
# RELEASE is the https URL, or the folder, that holds a release's archives and their checksums.
# The program goes in DIRECTORY, by default ~/.local/bin.
set -eu

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

fetch() {
  case $release in
  https://*) curl --fail --silent --show-error --location --proto '=https' --output "$work/$1" "$release/$1" ;;
  *://*) fail "$release is not an https URL, so its checksum would prove nothing" ;;
  *) cp "$release/$1" "$work/$1" ;;
  esac || fail "could not get $release/$1"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

main() {
  [ $# -ge 1 ] || fail "say where the release is: sh install.sh RELEASE [DIRECTORY]"
  release=${1%/}
  directory=${2:-$HOME/.local/bin}
  case $(uname -s)-$(uname -m) in
  Linux-x86_64) name=croft-linux-amd64 ;;
  Linux-aarch64) name=croft-linux-arm64 ;;
  Darwin-x86_64) name=croft-darwin-amd64 ;;
  Darwin-arm64) name=croft-darwin-arm64 ;;
  *) fail "it has no archive for $(uname -sm)" ;;
  esac

  mkdir -p "$directory"
  # Beside its place, so that one rename replaces the program, even while it is running.
  work=$(mktemp -d "$directory/.croft-install.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' INT TERM
  fetch "$name.tar.gz.sha256"
  fetch "$name.tar.gz"
  read -r expected _ <"$work/$name.tar.gz.sha256" || fail "$name.tar.gz.sha256 holds no checksum"
  [ "$(sha256 <"$work/$name.tar.gz")" = "$expected" ] || fail "$name.tar.gz does not match its checksum; nothing was installed"
  tar -xzof "$work/$name.tar.gz" -C "$work" "$name/croft"
  chmod 755 "$work/$name/croft"
  "$work/$name/croft" version || fail "the program does not run on this system; nothing was installed"
  mv -f "$work/$name/croft" "$directory/"

  echo "Installed $directory/croft" >&2
  case :$PATH: in
  *:"$directory":*) ;;
  *) echo "Add $directory to your PATH." >&2 ;;
  esac
}

# Last, so that a download of this script that is cut short does nothing.
main "$@"
