"""The specification of quota: no I/O, clock, pytest or Kubernetes client.

It states what a correct cluster does. Where a release is known to do otherwise, `Rules` can switch
that defect on, so that its symptom is predicted as exactly as the right behaviour.
"""
