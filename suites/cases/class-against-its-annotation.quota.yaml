# A claim's unset class may be set later, but only to what the old annotation already says.
version: 1
profile: extended
steps:
- create:
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: data
      annotations: {volume.beta.kubernetes.io/storage-class: pytest-quota-slow}
    spec:
      resources: {requests: {storage: 1Gi}}
- patch: PersistentVolumeClaim/data
  with: {spec: {storageClassName: pytest-quota-fast}}
  refused: spec is immutable
- patch: PersistentVolumeClaim/data
  with: {spec: {storageClassName: pytest-quota-slow}}
  refused: false
