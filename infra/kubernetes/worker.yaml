apiVersion: apps/v1
kind: Deployment
metadata:
  name: countersign-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: countersign, app.kubernetes.io/component: worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: countersign, app.kubernetes.io/component: worker }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: countersign, app.kubernetes.io/component: worker }
      containers:
        - name: worker
          image: countersign
          args: [worker, --health-host, 0.0.0.0, --health-port, "7421"]
          ports:
            - { name: http, containerPort: 7421 }
          envFrom:
            - secretRef: { name: countersign }
          env:
            # From `countersign keygen`. It has a secret of its own, so that the servers do not get it.
            - name: COUNTERSIGN_SIGNING_KEY
              valueFrom:
                secretKeyRef: { name: countersign-worker, key: COUNTERSIGN_SIGNING_KEY }
          startupProbe:
            httpGet: { path: /v1/health/live, port: http }
            periodSeconds: 2
            failureThreshold: 60
          # It does not ask the database, whose outage a restart would not mend.
          livenessProbe:
            httpGet: { path: /v1/health/live, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /v1/health/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: { cpu: 250m, memory: 384Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /app/effect.config.ts, subPath: effect.config.ts, readOnly: true }
            - { name: database-ca, mountPath: /etc/database-ca, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: countersign-config } }
        # For a private CA: the URL then ends in ?sslmode=verify-full&sslrootcert=/etc/database-ca/ca.crt
        - { name: database-ca, configMap: { name: countersign-database-ca, optional: true } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: countersign-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: countersign, app.kubernetes.io/component: worker }
