name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call: # by the release

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", kubernetes: 1.29.4}
          - {python: "3.13", kubernetes: 1.34.3}
    env:
      KUBEGRAFT_KUBERNETES_VERSION: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade tests run earlier releases
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq docker-registry
      - run: make test
      - run: make test-slow
      - run: make demo
      - run: make chaos FAULTS=12

  e2e:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container:
      # The suite builds its node from Debian's packages, and starts a kubelet.
      image: debian:bookworm
      options: --privileged --volume /root/.cache
    steps:
      - run: apt-get update -qq && apt-get install -y -qq ca-certificates git iproute2 make prometheus python3-venv
      - uses: actions/checkout@v4
      - run: make interop
      - run: make e2e

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - run: docker buildx build --platform linux/amd64,linux/arm64 .
