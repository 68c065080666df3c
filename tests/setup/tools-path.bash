# Sourced. Tools that are not on PATH are kept in one folder, outside any checkout.
export POLYDRA_TOOLS=${POLYDRA_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/polydra}
# containerd comes first: it is only there if the one on PATH is too old.
export PATH=$POLYDRA_TOOLS/containerd:$PATH:$POLYDRA_TOOLS/kubernetes/bin:$POLYDRA_TOOLS/lint/bin:/usr/sbin:/sbin
