apiVersion: apps/v1
kind: Deployment
metadata:
  name: keirin-train
spec:
  # No replicas: KEDA sets them, and each apply would undo that.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 50%} # there may be no spare GPU for a new pod
  selector:
    matchLabels: {app.kubernetes.io/component: train}
  template:
    metadata:
      labels: {app.kubernetes.io/component: train}
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: keirin
          image: keirin-worker-cuda
          command: [keirin, worker, --queues, train, --workers, "1"]
          env:
            - {name: KEIRIN_DEVICE, value: cuda} # without a GPU it then fails, where it would have trained on the CPU
          resources:
            requests: {cpu: "1", memory: 4Gi, ephemeral-storage: 5Gi}
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm} # for NCCL
      volumes:
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 1Gi}
