# The server echoes some odd spellings in its refusals, and a malformed one fails a patch too.
version: 1
profile: core
steps:
- create:
    apiVersion: v1
    kind: ResourceQuota
    metadata: {name: compute}
    spec:
      hard: {pods: "1.", requests.memory: "+67108864"}
- create:
    apiVersion: v1
    kind: Pod
    metadata: {name: first}
    spec:
      containers:
      - name: app
        resources: {requests: {memory: 64Mi}}
  used:
    compute: {pods: 1, requests.memory: 64Mi}
- create:
    apiVersion: v1
    kind: Pod
    metadata: {name: second}
    spec:
      containers:
      - name: app
        resources: {requests: {memory: "+1"}}
  refused: exceeded quota
- patch: ResourceQuota/compute
  with: {spec: {hard: {pods: 1K}}}
  refused: unable to parse quantity's suffix
