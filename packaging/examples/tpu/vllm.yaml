# vLLM serves a small model from four chips (v5e or later) on port 8000.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tpu-vllm
spec:
  spec:
    devices:
      requests:
        - name: chips
          exactly: {deviceClassName: tpu.google.com, count: 4}
      constraints:
        - matchAttribute: tpu.google.com/quad
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tpu-vllm
spec:
  # A second pod would wait for the first one's chips.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: tpu-vllm}
  template:
    metadata:
      labels: {app: tpu-vllm}
    spec:
      tolerations:
        - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
      resourceClaims:
        - {name: tpu, resourceClaimTemplateName: tpu-vllm}
      containers:
        - name: vllm
          image: vllm/vllm-tpu:latest
          command: [vllm, serve, Qwen/Qwen3-4B, --tensor-parallel-size=4, --max-model-len=4096]
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
          securityContext:
            # VFIO pins the memory that the chips read.
            capabilities: {add: [IPC_LOCK, SYS_RESOURCE]}
          resources:
            claims: [{name: tpu}]
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: shared-memory
          emptyDir: {medium: Memory}
