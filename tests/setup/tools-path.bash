# Sourced. Tools that are not on PATH are kept in one directory, outside any checkout.
export POLYDRA_TOOLS=${POLYDRA_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/polydra}
# The first directory has only what PATH lacks, or has in too old a version.
export PATH=$POLYDRA_TOOLS/debian:$PATH:$POLYDRA_TOOLS/kubernetes/bin:$POLYDRA_TOOLS/helm/bin:$POLYDRA_TOOLS/lint/bin:$POLYDRA_TOOLS/releases:/usr/sbin:/sbin:$POLYDRA_TOOLS/checkers/bin
