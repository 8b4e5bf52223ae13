# Replays the corpus on each pull request, and fuzzes at night.
# Copy this file to .github/workflows/opdiff.yml, and fill in `env`.
name: opdiff

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # The repository to install opdiff from, and a commit of it.
  OPDIFF_GIT: ""
  OPDIFF_COMMIT: ""
  # What builds the worker, and the flag that names it. For a worker of your own, these could be
  # `cargo build --release --bin my-worker` and `--worker=target/release/my-worker`.
  BUILD: opdiff setup onnxruntime
  UNDER_TEST: --impl=onnxruntime
  CORPUS: corpus
  FUZZ_TIME: 30m

jobs:
  opdiff:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - id: installed
        uses: actions/cache/restore@v4
        with:
          path: ~/.cargo/bin/opdiff
          key: opdiff-${{ runner.os }}-${{ runner.arch }}-${{ env.OPDIFF_COMMIT }}
      - name: Install opdiff
        if: steps.installed.outputs.cache-hit != 'true'
        run: cargo install --locked --git "${OPDIFF_GIT:?}" --rev "${OPDIFF_COMMIT:?}" opdiff
      # Saved at once, since a job that fails on a finding saves no cache at its end.
      - uses: actions/cache/save@v4
        if: steps.installed.outputs.cache-hit != 'true'
        with:
          path: ~/.cargo/bin/opdiff
          key: ${{ steps.installed.outputs.cache-primary-key }}

      - name: Build the worker
        run: bash -ec "$BUILD"

      - name: Replay the corpus
        if: github.event_name == 'pull_request'
        run: >-
          opdiff replay "$CORPUS" "$UNDER_TEST"
          --out opdiff-out --junit opdiff-out/junit.xml --summary "$GITHUB_STEP_SUMMARY"

      # Each night has another seed, and a re-run of a job has the same one.
      - name: Fuzz
        if: github.event_name != 'pull_request'
        run: >-
          opdiff run "$UNDER_TEST" --seed "$GITHUB_RUN_ID" --time "$FUZZ_TIME"
          --junit opdiff-out/junit.xml --summary "$GITHUB_STEP_SUMMARY"

      - name: Keep the findings and the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: opdiff-out-${{ github.run_attempt }}
          path: opdiff-out
          if-no-files-found: ignore
