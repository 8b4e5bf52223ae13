# Runs the fuzz targets that .clusterfuzzlite/ builds on each pull request.
# Copy this file to .github/workflows/ to turn it on.
name: ClusterFuzzLite

on: pull_request

permissions: read-all

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: google/clusterfuzzlite/actions/build_fuzzers@v1
        with:
          language: rust
          github-token: ${{ github.token }}
      - uses: google/clusterfuzzlite/actions/run_fuzzers@v1
        with:
          language: rust
          mode: code-change
          fuzz-seconds: 600
          github-token: ${{ github.token }}
