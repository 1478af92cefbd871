apiVersion: apps/v1
kind: Deployment
metadata:
  name: keirin-flower
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: flower}
  template:
    metadata:
      labels: {app.kubernetes.io/component: flower}
    spec:
      containers:
        - name: keirin
          image: keirin-api
          command: [keirin, flower, --host, 0.0.0.0, --port, "5555"]
          env:
            - name: KEIRIN_FLOWER_PASSWORD
              valueFrom:
                secretKeyRef: {name: keirin, key: KEIRIN_FLOWER_PASSWORD}
          ports:
            - {name: http, containerPort: 5555}
          startupProbe:
            httpGet: {path: /healthcheck, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120 # it may be waiting for a migration
          livenessProbe:
            httpGet: {path: /healthcheck, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: keirin-flower
spec:
  selector: {app.kubernetes.io/component: flower}
  ports:
    - {name: http, port: 5555, targetPort: http}
