name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # .ci/install takes its packages from Debian 12, and .ci/docker starts an engine of its own.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init --shm-size 4g
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: git config --global --add safe.directory "$PWD" && apt-get update && apt-get install -y bzip2
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
