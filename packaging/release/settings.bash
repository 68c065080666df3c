# shellcheck disable=SC2034 # for the scripts that source this
# Sourced. Sets the names of a release's files, and of what they become in REGISTRY.
# shellcheck source=packaging/image/labels.bash
source "$(dirname "${BASH_SOURCE[0]}")/../image/labels.bash"
# shellcheck source=tests/setup/tools-path.bash
source "$source_dir/tests/setup/tools-path.bash"
release_dir=$(realpath -m "${RELEASE_DIR:-$source_dir/build/dist}")
image_file=polydra-$version-image.oci.tar
chart_file=polydra-$version-chart.oci.tar
signature_file=SHA256SUMS.sigstore.json

# Sets `repositories`, which says for each of those two files where it goes.
locate_in_registry() {
  if [[ -z ${REGISTRY-} ]]; then
    echo "REGISTRY is not set. Run: make release release-push REGISTRY=registry.example.com/team" >&2
    exit 2
  fi
  if [[ ! -f $release_dir/$image_file ]] || ! (cd "$release_dir" && sha256sum --check --quiet SHA256SUMS); then
    echo "$release_dir does not hold a whole release of $version. Run: make release REGISTRY=$REGISTRY" >&2
    exit 1
  fi
  declare -gA repositories=(["$image_file"]=${REGISTRY%/}/polydra ["$chart_file"]=${REGISTRY%/}/charts/polydra)
}
