"""The writes that a run withholds, since they could harm a node or other people's pods."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...errors import ApiError, Lacking
from ...model.kinds import POD
from ...model.manifest import Manifest, group_kind_of, merged, ref_of
from ..scheduling import holds_on, pod_in, privileges_of
from ..session.resources import TestResources
from ..session.worker import Worker


def check_create(sent: Manifest, worker: Worker) -> None:
    """A privileged or critical pod that is not meant to run must stay so through admission."""
    pod = pod_in(sent)
    if not (pod and holds_on(pod) and (privilege := _privilege(pod, worker))):
        return
    if not _holds_after_admission(pod, sent["metadata"]["namespace"], worker):
        raise _could_run(privilege)


def check_patch(
    stored: Manifest, patch: Mapping[str, Any], subresource: str, test: TestResources
) -> None:
    """Call this before any edit that a test asks for, with the object as the cluster has it."""
    test.record.note_secret(group_kind_of(stored), patch, is_edit=True)
    worker, before, after = test.worker, pod_in(stored), pod_in(merged(stored, patch))
    if not (before and after and worker.target.cluster.may_run_pods):
        return
    is_pod = group_kind_of(stored) == POD
    if is_pod and subresource == "status" and not holds_on(stored):
        why = f"a node could run {ref_of(stored)}, so only its kubelet may write its status"
        raise Lacking(why)
    if holds_on(before) and (privilege := _privilege(after, worker)):
        namespace = stored["metadata"]["namespace"]
        if not (holds_on(after) if is_pod else _holds_after_admission(after, namespace, worker)):
            raise _could_run(privilege)


def _privilege(pod: Manifest, worker: Worker) -> str:
    target = worker.target
    return next(privileges_of(pod, target.classes), "") if target.cluster.may_run_pods else ""


def _holds_after_admission(pod: Manifest, namespace: str, worker: Worker) -> frozenset[str]:
    """From a dry run where the pod is to go, or else where no quota of the test's refuses it.

    If both are refused, the pod is too. What admission leaves of a plain pod's holds then decides.
    """
    target = worker.target
    for place in dict.fromkeys((namespace, target.home)):
        asked = merged(pod, {"metadata": {"namespace": place, "name": worker.unique()}})
        with suppress(ApiError):
            return holds_on(worker.client.post(target.policies.complying(asked), dry_run=True))
    return holds_on(pod) if target.pod_holds else frozenset()


def _could_run(privilege: str) -> Lacking:
    return Lacking(f"nothing would keep a pod with {privilege} from being scheduled")
