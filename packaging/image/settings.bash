# Sourced. Sets source_dir, and the image and tool that REGISTRY, TAG and CONTAINER_TOOL ask for.
source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
registry=${REGISTRY:-localhost}
repository=${registry%/}/polydra
tag=${TAG:-$("$source_dir/packaging/version")}
# shellcheck disable=SC2034 # for the script that sources this
image=$repository:$tag

tool=${CONTAINER_TOOL:-$(command -v docker || command -v podman || command -v buildah || true)}
if ! command -v "$tool" >/dev/null; then
  echo "Cannot find ${tool:-docker, podman or buildah}. Install it, or set CONTAINER_TOOL." >&2
  exit 1
fi
