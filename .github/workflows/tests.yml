# Installs caplib with plain pip on each system, as docs/install.md says, and tests the parts that depend on the system.
# `make test` runs the full set of tests.
name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11" }
          - { os: macos-latest, python: "3.12" }
          - { os: windows-latest, python: "3.13" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      HF_HOME: ${{ github.workspace }}/build/huggingface
    # A step that runs on Windows has one command, because PowerShell reports only the last one's failure.
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements.txt
      - name: Keep the encoders' weights between runs
        uses: actions/cache@v4
        with:
          path: build/huggingface
          key: encoders-${{ runner.os }}-${{ hashFiles('caplib/encoders/specs.py') }}
      - name: Install
        run: python -m pip install --constraint requirements.txt --editable ".[test]"
      - name: Lint
        if: runner.os == 'Linux'
        run: ruff check && ruff format --check && mypy && lint-imports
      - name: Check the machine
        run: caplib doctor
      - name: Test
        run: >-
          python -m pytest tests/test_windows.py tests/test_staging.py tests/test_search.py tests/metrics
          tests/cli/test_processes.py tests/cli/test_what_was_read.py tests/evaluation/test_keeping_results.py
          tests/data/own/test_own_reader.py
      - name: Caption a photo in Arabic
        run: caplib caption figures/pretrained_s*.png --lang ar
      - name: Run the core lessons
        run: caplib run --only 00 20 28 30 40 50 55 72 84 85 95
