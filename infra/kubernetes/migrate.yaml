# The only pod with the owner's credentials. Servers and workers exit and are restarted until it has finished.
apiVersion: batch/v1
kind: Job
metadata:
  name: countersign-migrate
spec:
  backoffLimit: 4
  # A job cannot be changed, so it goes, and the next release makes it again.
  ttlSecondsAfterFinished: 300
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: migrate
          image: countersign
          args: [migrate]
          envFrom:
            - secretRef: { name: countersign-owner }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: database-ca, mountPath: /etc/database-ca, readOnly: true }
      volumes:
        # For a private CA: the URL then ends in ?sslmode=verify-full&sslrootcert=/etc/database-ca/ca.crt
        - { name: database-ca, configMap: { name: countersign-database-ca, optional: true } }
