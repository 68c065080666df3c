# All but board.tenstorrent.com have the names that Tenstorrent gives its own classes.
# extendedResourceName needs the feature gate DRAExtendedResource, on from Kubernetes 1.36.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: tenstorrent.com
spec:
  extendedResourceName: tenstorrent.com/chip
  selectors:
    - cel:
        expression: device.driver == "tenstorrent.com"
    - cel:
        expression: device.attributes["tenstorrent.com"].unit == "chip"
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: tray.tenstorrent.com
spec:
  extendedResourceName: tenstorrent.com/tray
  selectors:
    - cel:
        expression: device.driver == "tenstorrent.com"
    - cel:
        expression: device.attributes["tenstorrent.com"].unit == "tray"
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: board.tenstorrent.com
spec:
  extendedResourceName: tenstorrent.com/board
  selectors:
    - cel:
        expression: device.driver == "tenstorrent.com"
    - cel:
        expression: device.attributes["tenstorrent.com"].unit == "board"
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: mesh.tenstorrent.com
spec:
  extendedResourceName: tenstorrent.com/mesh
  selectors:
    - cel:
        expression: device.driver == "tenstorrent.com"
    - cel:
        expression: device.attributes["tenstorrent.com"].unit == "mesh"
