#!/usr/bin/env bash
# Usage: check.sh BUILD program|installed|fetched [CMAKE OPTION...]
# Uses Ergon from a folder outside the checkout, as a user would.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
build=$(realpath "$1")
way=$2
shift 2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

case $way in
  program)
    cmake --install "$build" --prefix first --component program >/dev/null
    mv first moved
    if ldd moved/bin/ergon $(find moved -name libergon_mpi.so) | grep -F -e "$root" -e "not found"; then exit 1; fi
    env -i moved/bin/ergon toy moons -n 2000 -o moons.parquet
    env -i moved/bin/ergon train moons.parquet -o moons.pt --steps 50
    exit
    ;;
  installed)
    cmake --install "$build" --prefix prefix --component development >/dev/null
    if grep -rF "$root" prefix/lib*/cmake; then exit 1; fi
    set -- "$@" -Dergon_ROOT="$folder/prefix"
    ;;
  fetched) set -- "$@" -DERGON_URL="file://$root" ;;
esac

cp "$root/tests/package/CMakeLists.txt" "$root/examples/library.cpp" .
cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release "$@"
cmake --build build --parallel "$(nproc)"
build/consumer sensor.pt | grep "strange reading:  p = 0.00"
