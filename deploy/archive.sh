# shellcheck shell=bash
# Shared by tarball.sh and image.sh. The same files give the same archive, whoever packs them and whenever.

export LC_ALL=C
umask 022
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Usage: pack FOLDER MEMBER...
pack() {
  tar --create --format=ustar --sort=name --mtime="@${SOURCE_DATE_EPOCH:-0}" --owner=0 --group=0 --numeric-owner \
    --mode='u+rwX,go=rX' --directory "$@"
}

# Moves a finished file into place, and writes its checksum beside it. Usage: publish FILE DESTINATION
publish() {
  install -D --mode 644 "$1" "$2"
  (cd "$(dirname "$2")" && sha256sum "${2##*/}" | tee "${2##*/}.sha256")
}
