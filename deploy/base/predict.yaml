apiVersion: apps/v1
kind: Deployment
metadata:
  name: keirin-predict
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: predict}
  template:
    metadata:
      labels: {app.kubernetes.io/component: predict}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: predict}
      containers:
        - name: keirin
          image: keirin-worker
          command: [keirin, worker, --queues, predict]
          resources:
            requests: {cpu: 500m, memory: 1Gi, ephemeral-storage: 5Gi}
            limits: {memory: 4Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: keirin-predict
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: predict}
