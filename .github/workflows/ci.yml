name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - uses: Swatinem/rust-cache@v2
      - run: make lint

  # The shaders run on lavapipe under Linux, and on Metal under macOS.
  unix:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - uses: Swatinem/rust-cache@v2
      - run: make test
      - run: make demo

  # The shaders run on WARP, Windows' software DX12 adapter. HDF5 is built from source.
  windows:
    runs-on: windows-latest
    timeout-minutes: 120
    env:
      FEATURES: hdf5/static,hdf5/zlib
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - uses: Swatinem/rust-cache@v2
      - run: cargo test --release --features "$FEATURES" --lib
      - run: cargo run --release --features "$FEATURES" -- devices --check
      - run: cargo run --release --features "$FEATURES" -- demo
