"""The commands that compare the script's own quotas with the model's figures."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...harness.record import Record, Step
from ...labels import RECOUNT
from ...model.kinds import CLUSTER_QUOTA, RESOURCE_QUOTA
from ...model.manifest import group_kind_of, name_of
from ...model.quantity import Quantity
from ...text import lines
from .shell import Shell


class Figure(NamedTuple):
    quota: str
    """As in `Step.expected`."""
    part: str
    key: str
    amount: Quantity | None


def expected_after(step: Step) -> list[Figure]:
    return [
        Figure(quota, part, key, amount)
        for quota, status in step.expected.items()
        for part, amounts in status._asdict().items()
        for key, amount in amounts.items()
    ]


def quotas_after(steps: Sequence[Step]) -> dict[str, str]:
    """The namespace of each quota that these made, by name. A cluster quota's is empty."""
    made = []
    for step in steps:
        raced = (each for each in step.creates if group_kind_of(each) == RESOURCE_QUOTA)
        made += [(name_of(each), each["metadata"]["namespace"]) for each in raced]
        if step.verb == "create" and step.group_kind in (RESOURCE_QUOTA, CLUSTER_QUOTA):
            made.append((step.name, step.namespace))
    # Two namespaces may use one name, and a step's figures are those of its own.
    return dict(sorted(made, key=lambda each: each[1] == steps[-1].namespace))


def is_among(label: str, quotas: Iterable[str]) -> bool:
    return any(label == name or label.startswith(f"{name} ") for name in quotas)


def command(function: str, quotas: dict[str, str], figures: Iterable[Figure], shell: Shell) -> str:
    """Nothing, if there is no figure of these quotas."""
    rows = [
        f"{quota} {part} {key} {'-' if amount is None else amount}"
        for quota, part, key, amount in figures
        if key != RECOUNT and is_among(quota, quotas)
    ]
    return shell.with_input(on(function, quotas, shell), f"{lines(rows)}\n") if rows else ""


def on(function: str, quotas: dict[str, str], shell: Shell) -> str:
    return shell.command(function, *(f"{place}/{name}" for name, place in quotas.items()))


def lasted(live: Figure, step: Step, record: Record) -> bool:
    """Whether a wrong figure stood until the step ended, or until a forced recount mended it."""
    forced = [at for at in record.recounts if at >= step.started]
    mending = forced[1:] if step.verb in ("recount", "hold") else forced  # these begin with one
    end = min([*mending, step.ended])
    shown = [
        getattr(status, live.part).get(live.key)
        for at, source, quota, status in record.revisions
        if (source, quota) == ("live", live.quota) and at <= end
    ]
    return shown[-1:] in ([], [live.amount])
