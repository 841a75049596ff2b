name: conformance

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  suites:
    name: ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        target: ["1.29", "1.30", "1.31", "1.32", "1.33", "1.34", "1.35", "1.36", kind]
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - uses: actions/setup-node@v4
        with:
          node-version: 22

      - uses: actions/cache/restore@v4
        with:
          path: reports/history
          key: history-${{ matrix.target }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-${{ matrix.target }}-

      # Ubuntu 24.04 forbids them by default, and the DeploymentConfig stand-in runs in one.
      - name: Allow unprivileged user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run the suites on the embedded control plane
        if: matrix.target != 'kind'
        run: |
          pip install --editable .
          pytest --quota-kube-version "$TARGET" --junitxml reports/junit.xml
      - name: Run the suites on kind
        if: matrix.target == 'kind'
        run: |
          pip install --editable '.[kind]'
          pytest --quota-cluster kind --junitxml reports/junit.xml

      - name: Make the page
        if: ${{ !cancelled() && hashFiles('reports/summary.json') != '' }}
        run: pytest-quota report
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: reports/history
          key: history-${{ matrix.target }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: quota-${{ matrix.target }}
          path: |
            reports/index.html
            reports/summary.json
            reports/junit.xml

  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # Ubuntu 24.04 forbids them by default, and the DeploymentConfig stand-in runs in one.
      - name: Allow unprivileged user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test
