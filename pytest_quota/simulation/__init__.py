"""The workload controllers, run together under quota.

Pods are taken to become ready, Jobs to succeed, and refused creates to be retried.

    parts       what a controller creates, and how alike objects are counted
    controller  one controller: what it wants next, and what it deletes
    adoption    a controller for a manifest, with the objects that it already owns
    injection   what webhooks add to a workload's pods
    webhooks    signs that they add more than any live pod has shown
    admission   what a namespace's policies make of those objects
    cluster     namespaces, cluster quotas and controllers, as one value
    settling    all controllers, run until none can go on
    orders      the other ways in which that can end
    forecast    a workload's next rollout
    lone        one controller by itself, for the suites
"""
