apiVersion: apps/v1
kind: Deployment
metadata:
  name: keirin-control
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: control}
  template:
    metadata:
      labels: {app.kubernetes.io/component: control}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: control}
      containers:
        - name: keirin
          image: keirin-worker
          command: [keirin, worker, --queues, "schedule,prepare"]
          resources:
            requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 10Gi}
            limits: {memory: 8Gi} # preparing a table takes several times its size
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: keirin-control
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: control}
