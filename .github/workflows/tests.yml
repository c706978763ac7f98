# The quick tests: those that need neither the network's weights nor the reference data.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  quick:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Install torch without CUDA, and OpenGL
        if: runner.os == 'Linux'
        run: |
          python -m pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu
          scripts/ensure-installed.sh opengl
      - name: Install from wheels alone
        run: |
          python -m pip install --only-binary :all: -e ".[test]"
          python -m playwright install --with-deps chromium
      # With CI set, a test that lacks the reference data would fail in place of skipping.
      - name: Test
        run: >-
          CI='' python -m pytest tests/plumbing tests/sketches tests/designs tests/mixed
          tests/behavior tests/conventions tests/server tests/test_architecture.py
          tests/test_front_door.py --ignore tests/sketches/test_embedding.py
      - name: Test rendering, where the runner has OpenGL
        if: runner.os == 'Linux'
        run: CI='' python -m pytest tests/stimuli --ignore tests/stimuli/test_make_stimuli.py
