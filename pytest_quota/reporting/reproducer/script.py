"""The script: the steps that lead up to a test's failure, and then the one that failed.

Only that last one can show that the cluster differs. A healthy cluster is sometimes wrong for a
while, so a script that misses on its way has found out nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import takewhile
from shlex import quote

from ...errors import Disagreement, KnownDefect, Refused
from ...harness.record import Record, Step
from ...harness.status.diff import WrongFigures
from ...labels import RECOUNT, WOKEN
from ...model.defects import Defect
from ...model.kinds import NAMESPACE, Kind
from ...model.manifest import Manifest, dig, group_kind_of, merged, name_of
from ...model.wording import CLAUSE
from ...model.workloads import WORKLOADS
from ...scenarios.rollout import WrongEnd
from . import controllers, figures, writes
from .bodies import as_yaml, namespace_like
from .figures import Figure
from .shell import Shell, comment

_Failure = Disagreement | WrongFigures
_USAGE = """\
#
# Usage: sh reproduce.sh CONTEXT
# It works in namespaces of its own, and deletes what it made unless KEEP=1 is set.
# It judges only the step that failed in the test. It exits 1 if the cluster differs there,
# 0 if it does not, and 3 if it could not get there or could not find out.
# TIMEOUT is how many seconds a difference must last (15)."""
_UNCHECKED = "unknown 'kubectl cannot check what ended the test. Run the test itself'"
# The model's pattern, in the syntax of `grep -E`.
_VERDICTS = CLAUSE.replace("(?:", "(").replace(r"\S", "[^ ]").replace(r"\w", "[:alnum:]_")


def script(record: Record, test_id: str, error: BaseException | None, run_id: str) -> str:
    """`error` is what ended the test."""
    if not (record.steps and record.namespaces):
        return ""
    record = _in_a_namespace_of_the_run(record, run_id)
    places = {name_of(each): f"ns{number}" for number, each in enumerate(record.namespaces, 1)}
    renamed = {name: f"${{{variable}}}" for name, variable in places.items()}
    shell = Shell(renamed | {run_id: "${run}"})
    naming = [f"{each}=quota-$run-{each}" for each in places.values()]
    constants = {
        "RECOUNT": RECOUNT,
        "WOKEN": WOKEN,
        "VERDICTS": f"{_VERDICTS}|is invalid|already exists|quantit",
    }
    header = ["#!/bin/sh", comment(f"This repeats the test {test_id}"), _USAGE]
    if record.stand_ins:
        needs = ", ".join(sorted(record.stand_ins))
        header.append(f"# The test had stand-ins ({needs}). `pytest-quota up` has them too.")
    return "\n\n".join(
        (
            "\n".join(header),
            _function("steps", [naming, *_blocks(record, error, shell)]),
            _function("unblock", [_unblocking(record.steps, shell)]),
            "\n".join(f"{name}={quote(value)}" for name, value in constants.items()),
            files(__package__).joinpath("functions.sh").read_text("utf-8"),
        )
    )


def _blocks(record: Record, error: BaseException | None, shell: Shell) -> Iterator[list[str]]:
    made_later = {s.name for s in record.steps if (s.verb, s.group_kind) == ("create", NAMESPACE)}
    for stored in record.namespaces:
        if name_of(stored) not in made_later:
            yield _namespace(stored, shell)
    for count, step in enumerate(record.steps, 1):
        steps, say = record.steps[:count], shell.command("say", step.title)
        if step.verb in ("race", "wait") and not step.outcome:
            break
        if step.error is error and isinstance(error, _Failure):
            judge = _judge_figures if error.differences else _judge_action
            yield [say, *judge(replace(record, steps=steps), error, shell)]
            return
        if step.verb == "recount":
            continue
        if _stores_nothing(step):
            # A charge that it should not have left may show only in the step that failed.
            following = takewhile(lambda each: each.error is not error, record.steps[count:])
            if (
                isinstance(error, _Failure)
                and error.differences
                and all(map(_stores_nothing, following))
            ):
                yield [say, *_action(steps, shell)]
            continue
        yield [say, *_action(steps, shell), _settle(steps, shell)]
        if step.verb == "race" and not writes.has_one_result(step):
            break
    yield [_UNCHECKED]


def _stores_nothing(step: Step) -> bool:
    return step.dry_run or isinstance(step.error, Refused)


def _action(steps: Sequence[Step], shell: Shell) -> Iterator[str]:
    """The commands of the last of these."""
    *earlier, step = steps
    match step.verb:
        case "create" if step.group_kind == NAMESPACE:
            yield from _namespace(step.body or {}, shell)
        case "create" | "patch" | "define":
            yield from writes.write(step, shell)
            if step.verb != "patch" and not (step.namespace or step.dry_run):
                yield shell.command("made", writes.object_name(step.group_kind, step.name))
            if step.verb == "define" and step.body:
                yield shell.command("await_counted", Kind.defined_by(step.body).count_keys[0])
        case "delete":
            yield writes.delete(step, shell)
        case "race":
            yield from writes.race(step, shell)
        case "wait":
            yield from controllers.wait(step, shell)
        case "rollout":
            yield controllers.rollout(step, earlier, shell)
        case "hold":
            yield f"sleep {step.seconds:g}"


def _namespace(stored: Manifest, shell: Shell) -> list[str]:
    return [
        shell.with_input("must create -f -", as_yaml(namespace_like(stored), NAMESPACE)),
        shell.command("made", writes.object_name(NAMESPACE, name_of(stored))),
        shell.command("await_namespace", name_of(stored)),
    ]


def _settle(steps: Sequence[Step], shell: Shell) -> str:
    kinds = {kind for s in steps for kind in (s.group_kind, *map(group_kind_of, s.creates))}
    if kinds & WORKLOADS and steps[-1].verb in ("create", "patch", "delete", "race"):
        return ""  # these figures are of one moment, and a controller may be about to act
    expected = figures.expected_after(steps[-1])
    return figures.command("settle", figures.quotas_after(steps), expected, shell)


def _judge_action(record: Record, error: _Failure, shell: Shell) -> Iterator[str]:
    """The test failed on an answer, or on what a controller did."""
    step = record.steps[-1]
    if step.verb == "rollout":  # its end, and not a bound that it broke on its way
        stalled = isinstance(error, KnownDefect) and error.defect is Defect.DEPLOYMENT_CONFIG_STALLS
        checked = stalled or isinstance(error, WrongEnd)
    else:
        checked = step.verb in ("wait", "define") or writes.tells_apart(step)
    yield "judge" if checked or step.verb == "race" else ""
    yield from _action(record.steps, shell)
    chance = "unknown 'a race may go wrong in only one run of many'"
    yield "agrees" if checked else chance if step.verb == "race" else _UNCHECKED


def _judge_figures(record: Record, error: _Failure, shell: Shell) -> Iterator[str]:
    """The test failed on these figures of a status, so no others are judged."""
    step, found = record.steps[-1], error.differences
    known = figures.quotas_after(record.steps).items()
    quotas = {n: place for n, place in known if any(figures.is_among(d.quota, [n]) for d in found)}
    shared = {name: "" for name, place in quotas.items() if not place}
    # The judge may have expected a figure of one revision. The script waits for the step's last.
    last = {each[:3]: each.amount for each in figures.expected_after(step)}
    wanted = [
        Figure(*each[:3], each.expected if isinstance(error, WrongFigures) else last.get(each[:3]))
        for each in found
        if isinstance(error, WrongFigures) or each.expected is None or each.quota in step.expected
    ]
    if step.verb == "race" and not writes.has_one_result(step):
        wanted = []
    check = figures.command("expect_figures", quotas, wanted, shell)

    yield figures.on("follow", shared, shell) if shared else ""
    yield from _action(record.steps, shell)
    yield from ("judge", check)
    if step.verb in ("recount", "hold"):
        yield from (figures.on("recount", quotas, shell), check)
    yield "expect_balance" if shared else ""
    lasted = all(figures.lasted(Figure(*each[:3], each.live), step, record) for each in found)
    shown = shared or (quotas and wanted and lasted)
    # What comes during a hold may have come, and been mended, between kubectl's slower steps.
    yield "agrees" if shown and step.verb != "hold" else _UNCHECKED


def _unblocking(steps: Sequence[Step], shell: Shell) -> Iterator[str]:
    """What would keep a namespace from being deleted."""
    unheld = ("--type=merge", "-p", '{"metadata": {"finalizers": null}}')
    sent = [(step.namespace, step.group_kind, step.name, step.body) for step in steps] + [
        (each["metadata"]["namespace"], group_kind_of(each), name_of(each), each)
        for step in steps
        for each in step.creates
    ]
    for namespace, kind, name, body in sent:
        if namespace and dig(body, "metadata", "finalizers"):
            held = writes.object_name(kind, name)
            yield shell.command("kube", "-n", namespace, "patch", held, *unheld)
    # No node would ever confirm that such a pod has ended.
    for namespace in sorted({n for n, *_, body in sent if "nodeName" in str(body)}):
        at_once = ("--all", "--force", "--grace-period=0", "--wait=false")
        yield shell.command("kube", "-n", namespace, "delete", "pods", *at_once)
    yield "return"


def _in_a_namespace_of_the_run(record: Record, run_id: str) -> Record:
    """Under --quota-namespace the test ran in the user's own, which a script must leave alone."""
    if all(run_id in name_of(each) for each in record.namespaces):
        return record
    name = f"quota-{run_id}-namespace"

    def moved(manifest: Manifest) -> Manifest:
        return merged(manifest, {"metadata": {"namespace": name}})

    steps = [
        replace(
            step,
            namespace=step.namespace and name,
            creates=[*map(moved, step.creates)],
            deletes=[*map(moved, step.deletes)],
            patches=[(moved(each), patch, part) for each, patch, part in step.patches],
        )
        for step in record.steps
    ]
    return replace(record, steps=steps, namespaces=[{"metadata": {"name": name}}])


def _function(name: str, blocks: Iterable[Iterable[str]]) -> str:
    """Not indented, for the sake of its here-documents."""
    body = "\n\n".join("\n".join(filter(None, commands)) for commands in blocks)
    return f"{name}() {{\n{body}\n}}"
