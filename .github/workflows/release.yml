name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    permissions:
      contents: write # The release's page and files.
      packages: write # The image and the chart.
      id-token: write # The identity that signs them.
    container:
      image: debian:12
      # As in ci.yml. The builds' chroots need the same privileges as the test cluster.
      options: --privileged --init --cgroupns=host --volume /var/tmp
    defaults:
      run:
        shell: bash
    env:
      SOURCE_URL: ${{ github.server_url }}/${{ github.repository }}
      DOWNLOAD_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
      # The repository's variables, if it has them, name the packages' maintainer.
      DEBFULLNAME: ${{ vars.DEBFULLNAME }}
      DEBEMAIL: ${{ vars.DEBEMAIL }}
    steps:
      - name: Install what a checkout needs
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates curl gh git make
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check the tag
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=$(packaging/version)
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "The tag is $GITHUB_REF_NAME, but packaging/helm/polydra/Chart.yaml says $version."
            exit 1
          elif gh release view "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" >/dev/null 2>&1; then
            echo "$GITHUB_REF_NAME has been released, and its image must not be replaced."
            exit 1
          fi
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba

      - run: make test-arm64
      - run: make release
      - run: make test-release

      - name: Push and sign
        env:
          TOKEN: ${{ github.token }}
        run: |
          source tests/setup/tools-path.bash
          # cosign and skopeo both read Docker's file of credentials.
          cosign login "${REGISTRY%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          make release-push release-sign COSIGN_FLAGS=--yes
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes build/dist/*
