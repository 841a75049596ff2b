"""From the manifest that a test wrote to the one that is sent, and to the one that quota sees."""

from contextlib import suppress
from hashlib import blake2s

from ...errors import Lacking
from ...labels import RUN, WORKLOAD
from ...model.defaulting import defaulted_pod
from ...model.errors import MalformedQuantity, NotModelled
from ...model.kinds import CLASSES, LIMIT_RANGE, POD
from ...model.limit_range import possible_defaults
from ...model.manifest import Manifest, dig, group_kind_of, items, merged, name_of, ref_of
from ...model.pods import Demand
from ...model.state import NamespaceState
from ...model.validation.workload import TEMPLATE_PATHS
from ...model.workloads import WORKLOADS
from ..probe.target import Target
from ..scheduling import gated
from ..session.resources import TestResources
from ..session.worker import Worker
from .safety import check_create


def addressed(manifest: Manifest, namespace: str, test: TestResources) -> Manifest:
    """With a name, a namespace and the run's labels, and a scheduling gate if it is not to run.

    Every create that a test asks for comes through here. Raises Lacking if it could do harm.
    """
    if not (manifest.get("apiVersion") and manifest.get("kind")):
        raise ValueError("a manifest needs an apiVersion and a kind")
    test.record.note_secret(group_kind_of(manifest), manifest)
    kind = test.worker.client.kinds.of(manifest)
    if not kind.namespaced and kind.group_kind not in CLASSES:
        raise NotModelled(f"creating a {kind.name}, which is not namespaced and not a class")
    if kind.group_kind in CLASSES and _is_default_class(manifest):
        raise NotModelled("a default class, which would change other tenants' objects")
    name, stem = name_of(manifest), dig(manifest, "metadata", "generateName")
    if not name and not stem:
        raise ValueError("a manifest needs a name or a generateName")
    if not name:  # numbered here, so that a write whose answer is lost can be looked up
        test.numbers[stem] += 1
        name = f"{stem}{test.numbers[stem]}" if kind.namespaced else test.worker.unique()
    fresh = dict.fromkeys(("generateName", "resourceVersion", "uid")) | {"name": name}
    named = merged(manifest, {"metadata": fresh})
    if kind.group_kind in WORKLOADS:
        named = _with_labelled_templates(named, test.worker.target.run_id)
    if test.worker.target.cluster.may_run_pods:
        named = gated(named)
    sent = test.worker.ours(named, namespace if kind.namespaced else "")
    check_create(sent, test.worker)
    return sent


def workload_label(workload: Manifest) -> str:
    """The value that marks a workload's pods and claims. A name could be too long for a label."""
    return blake2s(str(ref_of(workload)).encode(), digest_size=6).hexdigest()


def effective(manifest: Manifest, state: NamespaceState, worker: Worker) -> Manifest:
    """A new object as the cluster's webhooks will leave it."""
    target = worker.target
    if group_kind_of(manifest) != POD or not target.webhooks.change_pods:
        return manifest
    defaulted = before_webhooks(manifest, state, target)
    return target.webhooks.effective(defaulted, worker.client, target.home, target.rules)


def before_webhooks(pod: Manifest, state: NamespaceState, target: Target) -> Manifest:
    """With the defaults that are set before any webhook is called."""
    first, *others = possible_defaults(state.all_of(LIMIT_RANGE))
    if others and target.webhooks.rewrite:
        raise Lacking("webhooks rewrite a default that is picked by chance")
    with suppress(MalformedQuantity):
        return defaulted_pod(pod, Demand({}, {}) if others else first, target.rules)
    return pod


def _is_default_class(manifest: Manifest) -> bool:
    annotations = dig(manifest, "metadata", "annotations") or {}
    marked = any(key.endswith("/is-default-class") for key in annotations)
    return marked or bool(manifest.get("globalDefault"))


def _with_labelled_templates(workload: Manifest, run_id: str) -> Manifest:
    path = TEMPLATE_PATHS[group_kind_of(workload)]
    if not dig(workload, *path):
        return workload
    labels = {"metadata": {"labels": {RUN: run_id, WORKLOAD: workload_label(workload)}}}
    patch: Manifest = labels
    for field in reversed(path):
        patch = {field: patch}
    if claims := items(workload, "spec", "volumeClaimTemplates"):
        patch["spec"]["volumeClaimTemplates"] = [merged(claim, labels) for claim in claims]
    return merged(workload, patch)
