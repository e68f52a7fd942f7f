#!/usr/bin/env bash
# Makes sure that there is a browser, chromium or firefox. As root it comes from Debian.
set -euo pipefail

case $1 in
  chromium) variable=CHROMIUM names=(chromium chromium-browser google-chrome) ;;
  firefox) variable=FIREFOX names=(firefox-esr firefox) ;;
  *) echo "usage: $0 chromium|firefox" >&2 && exit 2 ;;
esac

if [[ -n ${!variable:-} || -n $(type -P "${names[@]}" || true) ]]; then
  exit
elif [[ $EUID == 0 ]] && command -v apt-get > /dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${names[0]}" fonts-dejavu-core > /dev/null
else
  echo "The browser tests need ${names[0]} on PATH, or its path in $variable." >&2
  exit 1
fi
