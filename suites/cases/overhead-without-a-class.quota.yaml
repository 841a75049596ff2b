# Overhead that no RuntimeClass gives is refused, but only once the pod is otherwise valid.
version: 1
profile: extended
steps:
- create:
    apiVersion: v1
    kind: Pod
    metadata: {name: valid}
    spec:
      overhead: {cpu: 51m}
      containers:
      - {name: app}
  refused: without corresponding RuntimeClass
- create:
    apiVersion: v1
    kind: Pod
    metadata: {name: invalid}
    spec:
      overhead: {cpu: 51m}
      containers:
      - name: app
        resources: {requests: {cpu: 2}, limits: {cpu: 1}}
  refused: is invalid
