# Runs the tests that call opdiff.check on each pull request, and with a new seed at night.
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
  # What installs all else that the tests need, and where they are.
  INSTALL: pip install pytest
  TESTS: .

jobs:
  opdiff:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      # The wheel takes minutes to build, so it is kept.
      - id: wheel
        uses: actions/cache/restore@v4
        with:
          path: ~/opdiff-wheel
          key: opdiff-wheel-${{ runner.os }}-${{ runner.arch }}-${{ env.OPDIFF_COMMIT }}
      - name: Build opdiff
        if: steps.wheel.outputs.cache-hit != 'true'
        run: pip wheel --no-deps --wheel-dir ~/opdiff-wheel "git+${OPDIFF_GIT:?}@${OPDIFF_COMMIT:?}"
      # Saved at once, since a job that fails on a finding saves no cache at its end.
      - uses: actions/cache/save@v4
        if: steps.wheel.outputs.cache-hit != 'true'
        with:
          path: ~/opdiff-wheel
          key: ${{ steps.wheel.outputs.cache-primary-key }}

      - name: Install
        run: pip install ~/opdiff-wheel/*.whl && bash -ec "$INSTALL"

      - name: Check the kernels
        if: github.event_name == 'pull_request'
        run: pytest "$TESTS"

      # Each night has another seed, and a re-run of a job has the same one.
      - name: Check them on other cases
        if: github.event_name != 'pull_request'
        run: OPDIFF_SEED=$GITHUB_RUN_ID pytest "$TESTS"

      - name: Keep the findings
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: opdiff-out-${{ github.run_attempt }}
          path: opdiff-out
          if-no-files-found: ignore
