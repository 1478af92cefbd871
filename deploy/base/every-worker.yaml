# A worker touches this file twice a second. It replaces its own slots if they die or hang.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: keirin
          startupProbe:
            exec:
              command: [sh, -c, 'find "$KEIRIN_HOME/worker.alive" -mmin -1 | grep -q .']
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120 # it may be waiting for a migration
          livenessProbe:
            exec:
              command: [sh, -c, 'find "$KEIRIN_HOME/worker.alive" -mmin -1 | grep -q .']
            periodSeconds: 20
            timeoutSeconds: 5
