#!/usr/bin/env bash
# Installs a set of the programs that the tests need, once, and prints their folder.
set -euo pipefail

name=${1:-tools}
case $name in
  tools) packages=(kubernetes-{server,node,client}"=1.34.3" etcd openssl) ;;
  deploy) packages=("kubernetes-helm=4" "cargo-deny=0.19" crane jq skopeo) ;;
  helm3) packages=("kubernetes-helm=3") ;;
  lab-tools) packages=(cni-plugins prometheus) ;;
  node) packages=("nodejs=24") ;;
  prometheus) packages=(prometheus) ;;
  promtool) packages=(promtool) ;;
  *) echo "usage: $0 [tools|deploy|helm3|lab-tools|node|prometheus|promtool]" >&2 && exit 2 ;;
esac
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/swapwarden/$name

from_conda_forge() {
  if ! command -v micromamba > /dev/null; then
    echo "The tests need micromamba, to install ${packages[*]}: https://mamba.readthedocs.io" >&2
    exit 1
  fi
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
}

# conda-forge has no promtool. Debian's is unpacked and not installed, which needs no root and starts no server.
promtool_from_debian() (
  if ! command -v apt-get > /dev/null; then
    echo "Put promtool in $prefix/bin, then run: echo promtool > $prefix/.packages" >&2
    exit 1
  fi
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  mkdir -p lists/partial
  apt=(apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  # Debian 13 moved it into a package of its own.
  "${apt[@]}" download '?or(?exact-name(prometheus),?exact-name(promtool))'
  for package in ./*.deb; do dpkg-deb --extract "$package" .; done
  install -D usr/bin/promtool "$prefix/bin/promtool"
)

if [[ $(cat "$prefix/.packages" 2> /dev/null) != "${packages[*]}" ]]; then
  if [[ $name == promtool ]]; then promtool_from_debian; else from_conda_forge; fi >&2
  echo "${packages[*]}" > "$prefix/.packages"
fi
echo "$prefix/bin"
