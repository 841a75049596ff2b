"""How to tell the refusals that the model predicts in a server's answer, on every release."""

import re

CLAUSE = (
    r"exceeded quota: "
    r"|failed quota: "
    r"|status unknown for quota"
    r"|insufficient quota"
    r"|(?:minimum|maximum) \S+ usage per "
    r"|[\w./-]+ max limit to request ratio per "
    r"|no PriorityClass with name "
    r"|pod rejected: "
    r"|only dynamically provisioned pvc"
)
"""How each reason of a 403 begins."""

MODELLED_FIELD = re.compile(
    r"\.resources"
    r"|^spec\.(hard|scope|limits|strategy|replicas)"
    r"|DeadlineSeconds$"
    r"|AttributesClassName$"
    r"|spec\.containers$"
    r"|^spec\.initContainers\[\d+\]$"  # a resize, since 1.36
    r"|^(spec|metadata|\[\]|<nil>)?$"
)
"""The paths of a 422 that the model predicts. It takes all other fields to be valid."""

NODE_REFUSAL = re.compile(
    r'node "[^"]*" not found'
    r"|pod resize is only supported on linux nodes"
    r"|node didn't have enough allocatable resources"
    r"|pod update requires features .* not available on node"
)
"""Since 1.36 a bound pod's resize can get a 403 because of its node, before quota is asked."""
