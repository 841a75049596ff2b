# Up to 1.31 the refusal also names the change of QoS class.
version: 1
profile: core
steps:
- create:
    apiVersion: v1
    kind: Pod
    metadata: {name: bare}
    spec:
      containers:
      - name: app
- patch: Pod/bare
  with:
    spec:
      containers:
      - name: app
        resources: {requests: {cpu: 500m}}
  refused: is invalid
