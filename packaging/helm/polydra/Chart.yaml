apiVersion: v2
name: polydra
description: A Kubernetes DRA driver for accelerators of any vendor
type: application
version: 0.1.2
appVersion: 0.1.2
keywords: [dra, accelerator, tpu, tenstorrent, furiosa, gpu, nvidia, amd]
