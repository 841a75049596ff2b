"""Refusing what is well-shaped, but no object that a server could take."""

from difflib import get_close_matches
from typing import NamedTuple

from ...documents import Document
from ...documents.manifests import bad_input, shaped
from ...documents.position import Position
from ...model.kinds import BUILT_IN
from ...model.manifest import Manifest, dig, group_kind_of, name_of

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


class InputObject(NamedTuple):
    manifest: Manifest
    where: Position
    malformed: tuple[str, str] | None = None
    release: str | None = None
    """If Helm rendered it, the release, or empty if that is not named."""
    is_beside: bool = False
    """Whether its path holds policies alone, which then stand for those that exist already."""
    is_renamed: bool = False
    """Whether each deploy may give it a new name."""


def as_object(document: Document, release: str) -> InputObject:
    manifest, where, _ = located = shaped(document)
    group, kind = group_kind = group_kind_of(manifest)
    if group == "kustomize.config.k8s.io":
        raise bad_input(where, "this is for kustomize: give the folder of its kustomization.yaml")
    is_misspelt_template = group == "template.openshift.io" and not kind.endswith("Instance")
    if is_misspelt_template or (group in _CLOSED_GROUPS and group_kind not in BUILT_IN):
        served = OPENSHIFT_VERSIONS | {each.name: each.api_version for each in BUILT_IN}
        hints = [f"; is it {served[n]} {n}?" for n in get_close_matches(kind, served, 1, 0.8)]
        why = f"apiVersion {manifest['apiVersion']} has no kind {kind}"
        raise bad_input(where, why + "".join(hints))
    if not (name_of(manifest) or dig(manifest, "metadata", "generateName")):
        raise bad_input(where, "metadata.name is required")
    return InputObject(*located, release if document.template else None)
