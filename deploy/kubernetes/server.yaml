# Stateless replicas on PostgreSQL. They agree among themselves on who runs each job.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: blobtend
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: blobtend
      app.kubernetes.io/component: server
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: blobtend
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: blobtend
          image: registry.example/blobtend:0.1.0
          args: [serve, --listen, "0.0.0.0:8080"]
          envFrom:
            - configMapRef: { name: blobtend }
            - secretRef: { name: blobtend }
          ports:
            - { name: http, containerPort: 8080 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # The Service stops sending requests a moment after the pod is told to end.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
      volumes:
        # Scans spill to disk.
        - { name: scratch, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: blobtend
spec:
  selector:
    app.kubernetes.io/name: blobtend
    app.kubernetes.io/component: server
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: blobtend
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: blobtend
      app.kubernetes.io/component: server
