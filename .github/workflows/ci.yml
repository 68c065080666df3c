name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: debian:12
      # The test cluster makes namespaces and cgroups. It and the image builder mount overlays, which
      # cannot lie on the container's own, so their directories are volumes.
      options: --privileged --init --cgroupns=host --volume /var/tmp --volume /var/lib/containers
    env:
      CCACHE_DIR: /var/cache/ccache
      CCACHE_MAXSIZE: 500M
    steps:
      - name: Install what a checkout needs
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates git make
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade tests take the first release's chart from the history.
      # Only ruff needs it.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - uses: actions/cache@v4
        with:
          path: /var/cache/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-

      - name: Formatting and scripts
        run: |
          tests/setup/install-packages ci
          tests/setup/install-tools lint
          .ci/lint quick
      - run: make test CMAKE_FLAGS=-DPOLYDRA_WERROR=ON
      - run: make demo CMAKE_FLAGS=-DBUILD_TESTING=ON
      - run: make package
      - uses: actions/upload-artifact@v4
        with:
          name: debian-packages
          path: build/package/*.deb
      - name: make image-build
        run: |
          apt-get install -y -qq --no-install-recommends buildah
          make image-build CONTAINER_TOOL=buildah BUILDAH_ISOLATION=chroot
      - run: make test-systemd
        if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
