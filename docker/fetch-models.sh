#!/bin/sh
# Runs each named preset once, which downloads its backbone and converts its networks.
set -eu
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
for preset in "$@"; do
  haystack-fbc index examples/articles.jsonl --index "$scratch/$preset" --preset "$preset"
  haystack-fbc related --index "$scratch/$preset" --id ferry-fire --top-k 1
done
