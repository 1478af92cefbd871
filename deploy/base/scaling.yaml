apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: keirin-train
spec:
  scaleTargetRef:
    name: keirin-train
  minReplicaCount: 0
  maxReplicaCount: 8
  pollingInterval: 10
  cooldownPeriod: 300 # the count touches 0 between a commit and the scheduler's next orders
  triggers:
    - type: postgresql
      authenticationRef:
        name: keirin-database
      metadata:
        # Not the queue's length, which leaves out running chunks and all but two of each job's waiting ones.
        query: >-
          SELECT count(*) FROM tasks
          WHERE status IN ('owed', 'leased') AND name != 'prepare_dataset' AND queue IS NULL
        targetQueryValue: "1" # tasks for each pod: its --workers
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: keirin-database
spec:
  secretTargetRef:
    - {parameter: connection, name: keirin, key: KEIRIN_DATABASE_URL}
