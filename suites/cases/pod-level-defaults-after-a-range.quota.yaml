# Pod-level values are filled in once more from what a LimitRange gave the containers.
version: 1
profile: extended
needs: [pod-level-hugepage-totals]
steps:
- create:
    apiVersion: v1
    kind: ResourceQuota
    metadata: {name: pages}
    spec:
      hard: {hugepages-2Mi: 4Mi}
- create:
    apiVersion: v1
    kind: LimitRange
    metadata: {name: defaults}
    spec:
      limits:
      - {type: Container, default: {hugepages-2Mi: 2Mi}}
- create:
    apiVersion: v1
    kind: Pod
    metadata: {name: web}
    spec:
      resources: {limits: {memory: 512Mi}}
      containers:
      - name: app
        resources: {limits: {memory: 128Mi}}
  refused: false
  used:
    pages: {hugepages-2Mi: 2Mi}
