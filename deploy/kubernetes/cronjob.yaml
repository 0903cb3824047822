# The nightly reconcile without a server, or beside servers that have BLOBTEND_RECONCILE=off.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: blobtend-reconcile
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      podFailurePolicy:
        rules:
          # Bad settings, a need for a person and unproved ownership are not cured by trying again.
          - action: FailJob
            onExitCodes: { operator: In, values: [2, 3, 5] }
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: blobtend
          securityContext:
            runAsNonRoot: true
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: reconcile
              image: registry.example/blobtend:0.1.0
              args: [reconcile, --json]
              envFrom:
                - configMapRef: { name: blobtend }
                - secretRef: { name: blobtend }
              resources:
                requests: { cpu: 500m, memory: 256Mi }
                limits: { memory: 1Gi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: scratch, mountPath: /tmp }
          volumes:
            # Scans spill to disk.
            - { name: scratch, emptyDir: {} }
