# Keirin never calls the cluster's API. This account is there to be tied to a cloud role for S3.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: keirin
automountServiceAccountToken: false
