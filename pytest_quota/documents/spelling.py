"""Telling a misspelt kind from one that a definition may add."""

from difflib import get_close_matches

from ..model.kinds import BUILT_IN
from ..model.manifest import Manifest, group_kind_of
from . import Position
from .manifests import bad_input

OPENSHIFT_VERSIONS = {
    kind: f"{group}.openshift.io/v1"
    for group, kinds in {
        "apps": "DeploymentConfig",
        "authorization": "Role RoleBinding ClusterRole ClusterRoleBinding RoleBindingRestriction",
        "build": "Build BuildConfig",
        "image": "Image ImageStream ImageStreamImport ImageStreamMapping ImageStreamTag",
        "project": "Project ProjectRequest",
        "quota": "ClusterResourceQuota",
        "route": "Route",
        "security": "SecurityContextConstraints",
        "template": "Template",
    }.items()
    for kind in kinds.split()
}
"""The kinds that OpenShift 3 served as plain `v1`, and the versions that serve them now."""

# No definition can add to these, so a kind that is unknown here is a mistake.
_CLOSED_GROUPS = ("", "apps", "batch", "autoscaling", "extensions")


def refuse_misspelt_kind(manifest: Manifest, where: Position) -> None:
    group, kind = group_kind = group_kind_of(manifest)
    is_misspelt_template = group == "template.openshift.io" and not kind.endswith("Instance")
    if is_misspelt_template or (group in _CLOSED_GROUPS and group_kind not in BUILT_IN):
        served = OPENSHIFT_VERSIONS | {each.name: each.api_version for each in BUILT_IN}
        hints = [f"; is it {served[n]} {n}?" for n in get_close_matches(kind, served, 1, 0.8)]
        why = f"apiVersion {manifest['apiVersion']} has no kind {kind}"
        raise bad_input(where, why + "".join(hints))
