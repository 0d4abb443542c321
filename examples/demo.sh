#!/usr/bin/env bash
# Usage: demo.sh BIN FOLDER
# Trains on generated rings in FOLDER with the programs in BIN, then uses the model from C++.
set -euo pipefail
PATH=$(realpath "$1"):$PATH
mkdir -p "$2"
cd "$2"

likelihood() { sed -E 's/.*"log_likelihood":(-?[0-9]+\.[0-9]{0,3}).*/\1/'; }

ergon toy rings -n 16000 -o rings.csv
truth=$(ergon toy rings -n 4000 -o held-out.csv --seed 1 --json | likelihood)
ergon train rings.csv -o rings.pt
fitted=$(ergon eval rings.pt held-out.csv --json --quiet | likelihood)

printf '\nHeld-out log-likelihood: %s (the true density gives %s)\n' "$fitted" "$truth"
printf '\nFrom a program that links only LibTorch, at the point (0, 2) on the middle ring:\n'
example_torchscript rings.pt 0 2
