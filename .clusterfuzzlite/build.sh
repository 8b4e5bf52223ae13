#!/usr/bin/env bash
# Builds each fuzz target into $OUT, with seeds for the two readers.
# Outside ClusterFuzzLite's container, on stable Rust: OUT=DIR SANITIZER=none ci/with .clusterfuzzlite/build.sh
set -euo pipefail

mkdir -p "${OUT:?name the folder for the fuzz targets}"
out=$(realpath "$OUT")
host=$(rustc -vV | sed -n 's/^host: //p')

# The container's own cargo makes a coverage build; cargo-fuzz has no sanitizer of that name.
sanitizer=${SANITIZER:-address}
[[ $sanitizer != coverage ]] || sanitizer=none
cargo fuzz build --sanitizer "$sanitizer"

for source in fuzz/fuzz_targets/*.rs; do
    cp "${CARGO_TARGET_DIR:-fuzz/target}/$host/release/$(basename "$source" .rs)" "$out/"
done

rm -f "$out"/*_seed_corpus.zip
zip --quiet --recurse-paths "$out/case_reader_seed_corpus.zip" corpus --include '*.json'
zip --quiet --recurse-paths "$out/worker_reader_seed_corpus.zip" fuzz/seeds/worker_reader
