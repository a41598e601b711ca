# A nightly soak on four machines. Copy this to .github/workflows/ in your consumer's repository.
name: Soak

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  REDELIVER: github.com/redeliver/redeliver/cmd/redeliver@latest

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 330 # a hosted job may take six hours
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version: "1.26", cache: false}
      - run: go install "$REDELIVER"
      # Install or build your consumer here.
      - name: Soak
        # Each night has its own seed, and all of its shards the same one.
        run: >-
          redeliver soak --duration 5h --seed ${{ github.run_number }}
          --shard ${{ matrix.shard }}/${{ strategy.job-total }} --out shard
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: shard
          overwrite: true

  report:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-go@v5
        with: {go-version: "1.26", cache: false}
      - run: go install "$REDELIVER"
      - uses: actions/download-artifact@v4
        with: {pattern: shard-*, path: shards}
      - run: redeliver report shards/*
      - run: cat redeliver-out/summary.md >>"$GITHUB_STEP_SUMMARY"
        if: always()
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: redeliver-out
          overwrite: true
