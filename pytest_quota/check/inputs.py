"""What a check starts from: the user's manifests, and what the cluster already holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from ..documents.manifests import Located, bad_input, documents_in, files_in, manifests_in
from ..model.kinds import BUILT_IN
from ..model.manifest import Manifest, dig, group_kind_of, name_of
from ..model.resources import Resources

# No definition can add to these, so a kind that is unknown here is a mistake.
_CLOSED_GROUPS = ("", "apps", "batch", "autoscaling", "extensions")
_OPENSHIFT = {"DeploymentConfig": "apps", "ClusterResourceQuota": "quota"}


@dataclass(frozen=True)
class Present:
    """What exists before the manifests are created."""

    cluster: Sequence[Manifest] = ()
    namespaces: Mapping[str, Sequence[Manifest]] = field(default_factory=dict)
    """Any other namespace is fresh."""
    unseen: Mapping[str, dict[str, Resources]] = field(default_factory=dict)
    """By namespace and quota, the reported usage of kinds that could not be listed."""
    elsewhere: Mapping[str, Resources] = field(default_factory=dict)
    """By cluster quota, the reported usage in other namespaces."""
    notes: Sequence[str] = ()


def read_manifests(paths: Sequence[Path]) -> list[Located]:
    found = [
        each
        for path in paths
        for file in files_in(path)
        for each in manifests_in(documents_in(file))
    ]
    for each in found:
        _insist_on_an_object(each)
    if not found:  # a failed `helm template` must not pass as "all fits"
        raise bad_input(", ".join(map(str, paths)) or "no path", "there is no manifest to check")
    return found


def namespace_for(manifest: Manifest, default: str) -> str:
    return dig(manifest, "metadata", "namespace") or default


def _insist_on_an_object(located: Located) -> None:
    manifest, where, _ = located
    group, kind = group_kind = group_kind_of(manifest)
    if group == "kustomize.config.k8s.io":
        raise bad_input(where, "this is for kustomize: check the output of `kustomize build`")
    if group in _CLOSED_GROUPS and group_kind not in BUILT_IN:
        served = {each.name: each.api_version for each in BUILT_IN}
        served |= {name: f"{prefix}.openshift.io/v1" for name, prefix in _OPENSHIFT.items()}
        hints = [f"; is it {served[n]} {n}?" for n in get_close_matches(kind, served, 1, 0.8)]
        why = f"apiVersion {manifest['apiVersion']} has no kind {kind}"
        raise bad_input(where, why + "".join(hints))
    if not (name_of(manifest) or dig(manifest, "metadata", "generateName")):
        raise bad_input(where, "metadata.name is required")
