apiVersion: apps/v1
kind: Deployment
metadata:
  name: keirin-train
  namespace: keirin
spec:
  template:
    spec:
      tolerations: null
      containers:
        - name: keirin
          image: keirin-worker
          env:
            - {name: KEIRIN_DEVICE, value: cpu}
          resources:
            requests: {memory: 1Gi}
            limits: {memory: 4Gi, nvidia.com/gpu: null}
