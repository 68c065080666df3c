# vLLM serves a small model from four chips (v5e or later), as the Service tpu-vllm. Once the
# Deployment is available, and with `kubectl port-forward service/tpu-vllm 8000` running:
#   curl localhost:8000/v1/completions -H 'Content-Type: application/json' \
#     -d '{"model": "Qwen/Qwen3-4B", "prompt": "A TPU is", "max_tokens": 30}'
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
  # The first start downloads the image and the model, and compiles the model.
  progressDeadlineSeconds: 1800
  selector:
    matchLabels: {app: tpu-vllm}
  template:
    metadata:
      labels: {app: tpu-vllm}
    spec:
      # A Service named vllm would otherwise set VLLM_PORT, which vLLM takes for a setting.
      enableServiceLinks: false
      tolerations:
        - {key: google.com/tpu, operator: Exists, effect: NoSchedule}
      resourceClaims:
        - {name: tpu, resourceClaimTemplateName: tpu-vllm}
      containers:
        - name: vllm
          image: docker.io/vllm/vllm-tpu:v0.27.0
          command: [vllm, serve, Qwen/Qwen3-4B]
          args:
            - --port=8000
            - --tensor-parallel-size=4
            - --max-model-len=4096
            - --max-num-batched-tokens=1024
            - --max-num-seqs=128
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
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
---
# vLLM asks for no credentials, so this Service is reachable only within the cluster.
apiVersion: v1
kind: Service
metadata:
  name: tpu-vllm
spec:
  selector: {app: tpu-vllm}
  ports:
    - {name: http, port: 8000, targetPort: http}
