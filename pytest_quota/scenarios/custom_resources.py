"""Defining a kind, and waiting until quota counts it."""

from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any, NamedTuple

from ..errors import ApiError, Category, ClusterError, Disagreement
from ..harness.probe.target import Target
from ..harness.record import Step
from ..harness.session.worker import Worker
from ..harness.writes.cache_sync import refusal_of
from ..harness.writes.driver import NamespaceDriver
from ..kube.client import Client
from ..kube.transport import Transport
from ..kube.waiting import Wait
from ..labels import RECOUNT, RUN
from ..manifests import custom_resource_definition, manifest, resource_quota
from ..model.kinds import Kind, Kinds
from ..model.manifest import Manifest, dig, merged, ref_of

_DISCOVERY = 35
"""Seconds. The quota controller looks for new kinds every 30."""


class CustomKind(NamedTuple):
    api_version: str
    kind: str
    count_key: str
    """The key of `spec.hard` that counts its objects."""


def define_for_the_run(target: Target) -> None:
    """Early, so that the quota controller has found the run's own kind when a test needs it."""
    with closing(Transport(target.cluster.connection)) as transport:
        Client(transport, target.kinds).create(_of_the_run(target))


def define(driver: NamespaceDriver, written: Mapping[str, Any] | None) -> CustomKind:
    worker, client = driver.test.worker, driver.client
    worker.target.require("custom-resources")
    definition = worker.ours(dict(written)) if written else _of_the_run(worker.target)
    kind, (group_kind, name) = Kind.defined_by(definition), ref_of(definition)
    if not kind.count_keys:
        raise ValueError(f"{kind.name} is not namespaced, so no quota can count it")
    step = Step(f"define {kind.resource}", "define", "", group_kind, name, definition)
    with driver.test.record.step(step):
        if written:
            driver.test.stack.callback(client.delete, client.create(definition))
        elif not client.read(definition):
            with suppress(ApiError):  # another worker was first
                client.create(definition)
        client.kinds = Kinds([*client.kinds, kind])
        _await_served(worker, kind)
        _await_counted(worker, kind)
        driver.observer.stored(ref_of(definition), definition)
        driver.settle()
    return CustomKind(kind.api_version, kind.name, kind.count_keys[0])


def _of_the_run(target: Target) -> Manifest:
    kind = Kind(f"run-{target.run_id}.pytest-quota.io/v1", "Widget", "widgets")
    return merged(custom_resource_definition(kind), {"metadata": {"labels": {RUN: target.run_id}}})


def _await_served(worker: Worker, kind: Kind) -> None:
    probe = worker.ours(manifest(kind.api_version, kind.name, "probe"), worker.target.home)

    def is_served() -> bool:
        refusal = refusal_of(worker.client, probe)
        return "not find the requested resource" not in refusal and "404" not in refusal

    if not any(worker.admission.everywhere(is_served) for _ in worker.timeouts.wait(pause=0.02)):
        raise ClusterError(f"the API server never began to serve {kind.resource}")


def _await_counted(worker: Worker, kind: Kind) -> None:
    """A quota that was made before the controller knew the kind shows it only after a recount."""
    client, key = worker.client, kind.count_keys[0]
    written = resource_quota({key: "1"}, name=worker.unique())
    quota = client.create(worker.ours(written, worker.target.home))
    wait = Wait(client.transport, _DISCOVERY + worker.timeouts.timeout, pause=0.02)
    try:
        for attempt, _ in enumerate(wait):
            if key in (dig(client.read(quota), "status", "used") or {}):
                return
            client.patch(quota, {"spec": {"hard": {RECOUNT: str(attempt)}}})
    finally:
        client.delete(quota)
    headline = f"no quota counts {kind.resource}, {wait.elapsed:.0f} s after it was defined"
    raise Disagreement(Category.SLOW, headline)
