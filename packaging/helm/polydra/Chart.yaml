apiVersion: v2
name: polydra
description: A Kubernetes DRA driver for accelerators of any vendor
type: application
# Also the version of the programs, the image and the packages, which are built from this line.
version: &version 0.2.0
appVersion: *version
keywords: [dra, accelerator, tpu, tenstorrent, furiosa, gpu, nvidia, amd]
