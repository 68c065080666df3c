# shellcheck disable=SC2034 # for the scripts that source this
# Sourced. Sets source_dir, what is being built from it, and the flags that label an image with that.
source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
version=$("$source_dir/packaging/version")
# An exported source tree has no history.
revision=$(git -C "$source_dir" describe --always --abbrev=40 --dirty --exclude='*' 2>/dev/null || echo unknown)
created=$(TZ=UTC git -C "$source_dir" log -1 --date=format-local:%FT%TZ --format=%cd 2>/dev/null || date -u +%FT%TZ)

labels=("version=$version" "revision=$revision" "created=$created" ${SOURCE_URL:+"source=$SOURCE_URL"})
labels=("${labels[@]/#/--label=org.opencontainers.image.}")
