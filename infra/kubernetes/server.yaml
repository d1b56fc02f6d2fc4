apiVersion: apps/v1
kind: Deployment
metadata:
  name: countersign-server
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: countersign, app.kubernetes.io/component: server }
  template:
    metadata:
      labels: { app.kubernetes.io/name: countersign, app.kubernetes.io/component: server }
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
            matchLabels: { app.kubernetes.io/name: countersign, app.kubernetes.io/component: server }
      containers:
        - name: server
          image: countersign
          args: [serve, --host, 0.0.0.0]
          ports:
            - { name: http, containerPort: 7420 }
          envFrom:
            - secretRef: { name: countersign }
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
          lifecycle:
            # The server refuses requests from SIGTERM on, so the Service gets time to stop sending them.
            preStop:
              exec: { command: [sleep, "5"] }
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
  name: countersign-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: countersign, app.kubernetes.io/component: server }
---
apiVersion: v1
kind: Service
metadata:
  name: countersign
spec:
  selector: { app.kubernetes.io/name: countersign, app.kubernetes.io/component: server }
  ports:
    - { name: http, port: 7420, targetPort: http }
