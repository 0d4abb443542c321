#!/usr/bin/env bash
# Usage: demo.sh BIN FOLDER
# Trains on generated rows in FOLDER with the programs in BIN, then uses the model from C++.
# Their fourth column is a wavy function of the other three, which a mixture fits poorly.
set -euo pipefail
PATH=$(realpath "$1"):$PATH
mkdir -p "$2"
cd "$2"

likelihood() { sed -E 's/.*"log_likelihood":(-?[0-9]+\.[0-9]{0,3}).*/\1/'; }
held_out() { ergon eval "$1" held-out.csv --json --quiet | likelihood; }

ergon toy ripples -n 16000 -o ripples.csv
truth=$(ergon toy ripples -n 4000 -o held-out.csv --seed 1 --json | likelihood)
ergon train ripples.csv -o ripples.pt
ergon train ripples.csv -o base.pt --base mixture --steps 0 --quiet >/dev/null

printf '\nLog-likelihood of new rows, in nats (higher is better):\n'
printf '  %-26s%s\n' 'the mixture base alone' "$(held_out base.pt)" \
  'with the network' "$(held_out ripples.pt)" 'the true density' "$truth"
printf '\nFrom a program that links only LibTorch, at a point on the surface:\n'
example_torchscript ripples.pt 0 0 0 0
