apiVersion: apps/v1
kind: Deployment
metadata:
  name: keirin-api
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/component: api}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: api}
      containers:
        - name: keirin
          image: keirin-api
          command: [keirin, api, --host, 0.0.0.0, --port, "8470"]
          env:
            - name: KEIRIN_TOKEN
              valueFrom:
                secretKeyRef: {name: keirin, key: KEIRIN_TOKEN, optional: true}
          ports:
            - {name: http, containerPort: 8470}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120 # it may be waiting for a migration
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"] # requests keep coming until the Service has dropped the pod
          resources:
            requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 10Gi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: keirin-api
spec:
  selector: {app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 8470, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: keirin-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: api}
