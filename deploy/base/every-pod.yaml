apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      serviceAccountName: keirin
      enableServiceLinks: false # they would fill the environment with KEIRIN_* variables, such as KEIRIN_API_PORT
      shareProcessNamespace: true # process 1 is then one that reaps orphans
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: keirin
          envFrom:
            - configMapRef: {name: keirin-settings}
            - secretRef: {name: keirin-s3, optional: true}
            - secretRef: {name: keirin-hub, optional: true}
          # By key, so that a missing one stops the pod. It would otherwise start on a private store of its own.
          env:
            - name: KEIRIN_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: keirin, key: KEIRIN_DATABASE_URL}
            - name: KEIRIN_BROKER_URL
              valueFrom:
                secretKeyRef: {name: keirin, key: KEIRIN_BROKER_URL}
            - name: KEIRIN_BLOB_URL
              valueFrom:
                secretKeyRef: {name: keirin, key: KEIRIN_BLOB_URL}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/keirin}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
