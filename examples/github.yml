# Copy to .github/workflows/models.yml. requirements.txt must install pytest-model-harness.
name: Models

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install -r requirements.txt
      # Entries are keyed by their content, so any earlier cache is safe to start from.
      - uses: actions/cache@v4
        with:
          path: .harness/cache
          key: harness-${{ matrix.shard }}-${{ github.sha }}
          restore-keys: harness-${{ matrix.shard }}-
      - run: harness check --harness-strict --harness-shard "$SHARD/$SHARDS" --harness-results "results/gate-$SHARD.json"
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
      # To accept a failure with no model at hand, download these files and run `harness refresh --from results`.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.shard }}
          path: results

  report:
    needs: gate
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install -r requirements.txt
      - uses: actions/download-artifact@v4
        with:
          pattern: results-*
          path: results
      - run: harness report results --html report.html --base "origin/${GITHUB_BASE_REF:-main}"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report.html

  pre-merge:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install -r requirements.txt
      - run: harness diff --base "origin/$GITHUB_BASE_REF"
      - run: harness prune --check
