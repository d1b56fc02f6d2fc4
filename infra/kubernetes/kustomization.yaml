# It needs the secrets countersign, countersign-owner and countersign-worker. See docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [migrate.yaml, server.yaml, worker.yaml]
images:
  - { name: countersign, newName: countersign, newTag: 0.2.0 }
configMapGenerator:
  - { name: countersign-config, files: [effect.config.ts] }
