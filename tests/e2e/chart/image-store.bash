# Sourced. Keeps images in $1, out of the machine's own store. A test starts the registry inside its cluster.
export REGISTRY=127.0.0.1:5000 CONTAINER_TOOL=buildah BUILDAH_ISOLATION=chroot
export CONTAINERS_STORAGE_CONF=$1/storage.conf CONTAINERS_REGISTRIES_CONF=$1/registries.conf
printf '[storage]\ndriver = "vfs"\ngraphroot = "%s"\nrunroot = "%s"\n' "$1"/{store,run} >"$CONTAINERS_STORAGE_CONF"
printf '[[registry]]\nlocation = "%s"\ninsecure = true\n' $REGISTRY >"$CONTAINERS_REGISTRIES_CONF"
