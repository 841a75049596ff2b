"""The commands that wait for a workload's controller."""

from collections.abc import Iterator, Sequence

from ...harness.record import Step
from ...harness.writes.addressing import workload_label
from ...labels import VERSION, WORKLOAD
from ...model.kinds import DEPLOYMENT, DEPLOYMENT_CONFIG, POD
from ...model.manifest import dig
from ...scenarios.rollout import WRONG_END
from .shell import Shell

_MAKERS = {DEPLOYMENT: "replicasets", DEPLOYMENT_CONFIG: "replicationcontrollers", POD: "pods"}


def wait(step: Step, shell: Shell) -> Iterator[str]:
    assert step.group_kind
    pods, ready = step.outcome["pods"], step.outcome["ready"]
    if step.group_kind == DEPLOYMENT_CONFIG and ready:
        deployed = ("deployer_is", step.namespace, WORKLOAD, _label(step), "Complete")
        yield shell.command("insist", "the first version did not deploy", *deployed)
    makers = _MAKERS.get(step.group_kind, step.group_kind.kind.lower())
    check = (*["steadily"] * bool(step.error), "has_pods", step.namespace, _selector(step), makers)
    yield shell.command("insist", "the pods are not those that fit", *check, pods, ready)


def rollout(step: Step, earlier: Sequence[Step], shell: Shell) -> str:
    completes = step.outcome["completes"]
    if step.group_kind == DEPLOYMENT:
        subject = ("rollout_is", step.namespace, _selector(step), step.name)
        check = (*subject, "complete") if completes else ("steadily", *subject, "stalled")
        return shell.command("insist", WRONG_END, *check)
    # The patch that began it came just before.
    version = dig(earlier[-1].body, "spec", "template", "metadata", "labels", VERSION)
    phase = "Complete" if completes else "Failed"
    return shell.command(
        "insist", WRONG_END, "deployer_is", step.namespace, VERSION, version, phase
    )


def _selector(step: Step) -> str:
    if step.group_kind == POD:
        return f"--field-selector=metadata.name={step.name}"
    return f"--selector={WORKLOAD}={_label(step)}"


def _label(step: Step) -> str:
    assert step.group_kind
    group, kind = step.group_kind
    version = f"{group}/v1".lstrip("/")
    return workload_label({"apiVersion": version, "kind": kind, "metadata": {"name": step.name}})
