#!/bin/sh
# The stand-in for build-compare's pkg-diff.sh. build-compare gives this file to bash, so it cannot be a link to canon.
set -eu

directory=$(dirname "$(realpath -- "$0")")
case $directory in
  */lib/canon/compat) canon=$directory/../../../bin/canon ;;
  *) canon= ;;
esac
[ -x "$canon" ] || canon=canon
exec "$canon" compat pkg-diff.sh "$@"
