# An unbound claim cannot change its attributes class. Where the field is dropped, it can try.
version: 1
profile: extended
steps:
- create:
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: fast}
    provisioner: pytest-quota.io/nobody
- create:
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec:
      storageClassName: fast
      volumeAttributesClassName: gold
      resources: {requests: {storage: 1Gi}}
- patch: PersistentVolumeClaim/data
  with: {spec: {volumeAttributesClassName: silver}}
# Nor can a bound one give up a class that has been applied.
- patch: PersistentVolumeClaim/data
  subresource: status
  with: {status: {phase: Bound, currentVolumeAttributesClassName: gold}}
- patch: PersistentVolumeClaim/data
  with: {spec: {volumeAttributesClassName: null}}
