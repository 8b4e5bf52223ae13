# Checks the layers of an ONNX model on each pull request, on the runtime that it ships with.
# Copy this file to .github/workflows/opdiff.yml, and fill in `env`.
name: opdiff

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  # The repository to install opdiff from, and a commit of it.
  OPDIFF_GIT: ""
  OPDIFF_COMMIT: ""
  # What installs the release of the runtime that you ship, and makes or fetches the model.
  INSTALL: pip install onnx onnxruntime==1.32.0
  MODEL: model.onnx
  # A length for each axis that the model names, with spaces between.
  DIMS: sequence=77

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

      - name: Check the model
        run: |
          opdiff setup onnxruntime --python "$(command -v python)"
          read -ra dims <<<"$DIMS"
          opdiff run --impl onnxruntime --model "$MODEL" "${dims[@]/#/--dim=}" --seed 1 \
            --junit opdiff-out/junit.xml --summary "$GITHUB_STEP_SUMMARY"

      - name: Keep the findings
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: opdiff-out-${{ github.run_attempt }}
          path: opdiff-out
          if-no-files-found: ignore
