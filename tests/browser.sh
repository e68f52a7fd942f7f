#!/usr/bin/env bash
# Makes sure that there is a Chromium. conda-forge has none, so as root it comes from Debian.
set -euo pipefail

if [[ -n ${CHROMIUM:-} || -n $(type -P chromium chromium-browser google-chrome || true) ]]; then
  exit
elif [[ $EUID == 0 ]] && command -v apt-get > /dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium fonts-dejavu-core > /dev/null
else
  echo "The browser tests need Chromium or Chrome on PATH, or its path in CHROMIUM." >&2
  exit 1
fi
