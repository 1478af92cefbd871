# Keirin with GPU train pods. docs/recipes/kubernetes.md lists the servers and secrets that it needs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: keirin
labels:
  - pairs: {app.kubernetes.io/name: keirin}
    includeSelectors: true
resources:
  - account.yaml
  - api.yaml
  - control.yaml
  - predict.yaml
  - train.yaml
  - scaling.yaml
  - flower.yaml
configMapGenerator:
  - name: keirin-settings
    literals:
      - KEIRIN_GRACE_SECONDS=20 # keep terminationGracePeriodSeconds more than 5 above it
      - KEIRIN_TASK_EVENTS=1
patches:
  - path: every-pod.yaml
    target: {kind: Deployment}
  - path: every-worker.yaml
    target: {kind: Deployment, name: keirin-(control|predict|train)}
