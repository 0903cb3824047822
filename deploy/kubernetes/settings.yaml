# For both server.yaml and cronjob.yaml. The Secret `blobtend` holds BLOBTEND_DATABASE, and the
# store's keys unless the service account has a role.
apiVersion: v1
kind: ConfigMap
metadata:
  name: blobtend
data:
  BLOBTEND_STORE: s3://my-bucket
  BLOBTEND_PREFIX: avatars
  BLOBTEND_LOG: info
  BLOBTEND_LOG_FORMAT: json
  AWS_REGION: us-east-1
  TMPDIR: /tmp
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: blobtend
automountServiceAccountToken: false
