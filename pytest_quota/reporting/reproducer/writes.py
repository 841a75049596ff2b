"""The commands for a write or a race, and the answers that they must get."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ...harness.record import Step
from ...kube.client import eviction
from ...model.errors import MalformedQuantity
from ...model.kinds import NAMESPACE
from ...model.manifest import GroupKind, Manifest, dig, group_kind_of, merged, name_of
from ...model.quantity import quantity
from ...model.verdict import Admitted, Ground, Refusal, Verdict
from ...model.wording import MODELLED_FIELD
from .bodies import as_yaml
from .shell import Shell

_FROM_INPUT = ("--validate=false", "-f", "-")
_PATCH_FROM_INPUT = ("--type=merge", "--patch-file=/dev/stdin")
_SENDING = {
    "": ("create",),
    "put": ("replace",),
    "apply": ("apply", "--server-side", "--force-conflicts"),
}
_WORDS = {
    Ground.MALFORMED: "quantit",
    Ground.ALREADY_EXISTS: "already exists",
    Ground.INVALID: "is invalid",
}
_DEFAULTED = {"resources", "overhead", "limits", "hard", "priorityClassName", "storageClassName"}
_EACH_NAME = "pytest-quota-each-name"


def object_name(kind: GroupKind | None, name: str) -> str:
    group, word = kind or ("", "")
    return f"{word.lower()}.{group}".rstrip(".") + f"/{name}"


def write(step: Step, shell: Shell) -> Iterator[str]:
    """A create or a patch. Without a verdict from the model, it must simply succeed."""
    subject, body = object_name(step.group_kind, step.name), step.body or {}
    options = [f"--subresource={step.subresource}"] if step.subresource else []
    options += ["--dry-run=server"] if step.dry_run else []
    if fields := _fields_that_differed(step):
        options.append(f"-o=jsonpath={''.join(f'{path}={{{path}}};' for path in fields)}")
    for verdict in step.verdicts:
        yield shell.command("expect", *_words(verdict, fields))
    start = ("send" if step.verdicts else "must", *_scope(step))
    if step.verb == "patch" and step.via:
        # Without a version, a controller's write in between is no conflict.
        metadata = (body.get("metadata") or {}) | {"resourceVersion": None, "managedFields": None}
        edit = ("must", *_scope(step), "patch", subject, "--dry-run=client", "-o=json")
        whole = f'{shell.command(*edit, *_PATCH_FROM_INPUT)} >"$work/whole"'
        yield shell.with_input(whole, as_yaml(body | {"metadata": metadata}, step.group_kind))
        yield f'{shell.command(*start, *_SENDING[step.via], *options, *_FROM_INPUT)} <"$work/whole"'
        return
    patching = ("patch", subject, *_PATCH_FROM_INPUT)
    how = patching if step.verb == "patch" else (*_SENDING[step.via], *_FROM_INPUT)
    yield shell.with_input(shell.command(*start, *how, *options), as_yaml(body, step.group_kind))


def delete(step: Step, shell: Shell) -> str:
    grace = dig(step.body, "gracePeriodSeconds")
    if step.via == "eviction":
        where = f"/api/v1/namespaces/{step.namespace}/pods/{step.name}/eviction"
        body = eviction(step.name) | {"deleteOptions": step.body}
        command = shell.command("must", *_user(step), "create", "--raw", where, "-f", "-")
        return shell.with_input(f"{command} >/dev/null", f"{json.dumps(body)}\n")
    options = [] if grace is None else [f"--grace-period={grace}", *["--force"] * (grace == 0)]
    options.append("--timeout=3m" if step.group_kind == NAMESPACE else "--wait=false")
    subject = object_name(step.group_kind, step.name)
    return shell.command("must", *_scope(step), "delete", subject, *options)


def race(step: Step, shell: Shell) -> Iterator[str]:
    """Deletes and patches come from clients of their own, so that they meet the creates."""
    others = [
        f"{shell.command(*_other('delete', each), '--wait=false')} </dev/null"
        for each in step.deletes
    ]
    for each, patch, part in step.patches:
        options = [f"--subresource={part}"] if part else []
        command = shell.command(*_other("patch", each), *_PATCH_FROM_INPUT, *options)
        others.append(shell.with_input(command, as_yaml(patch, group_kind_of(each))))
    if others:
        yield from ("(", *others, "wait ) &", "others=$!")
    in_a_loop = shell.renaming({_EACH_NAME: '"$name"'})
    for (namespace, body), names in _alike(step.creates).items():
        how = (*_SENDING[step.via], *_FROM_INPUT)
        create = shell.command("racer", "create", "-n", namespace, *how)
        yield f"for name in {shell.command(*names)}; do"
        yield f"{in_a_loop.with_input(create, body)}\ndone"
    yield shell.command("expect_admitted", step.outcome["fewest"], step.outcome["most"])


def has_one_result(race: Step) -> bool:
    """Whether usage afterwards is the same, whichever creates win."""
    fewest, most = race.outcome["fewest"], race.outcome["most"]
    return fewest == most and (most in (0, len(race.creates)) or len(_alike(race.creates)) == 1)


def tells_apart(step: Step) -> bool:
    """Whether the commands would reject the answer that the test got."""
    if not (step.answer and step.verdicts):
        return False
    said = (all(words in step.answer for words in _words(each, ())) for each in step.verdicts)
    return bool(_fields_that_differed(step)) or not any(said)


def _scope(step: Step) -> list[str]:
    return [*(("-n", step.namespace) if step.namespace else ()), *_user(step)]


def _user(step: Step) -> list[str]:
    """A project's requester is already in its annotation."""
    posing = step.user and step.group_kind != NAMESPACE
    return [f"--as={step.user}", "--as-group=system:masters"] if posing else []


def _other(verb: str, subject: Manifest) -> tuple[str, ...]:
    name = object_name(group_kind_of(subject), name_of(subject))
    return "racer", "other", "-n", subject["metadata"]["namespace"], verb, name


def _alike(creates: Sequence[Manifest]) -> dict[tuple[str, str], list[str]]:
    """The names of those that differ in nothing else, by namespace and body."""
    groups = defaultdict(list)
    for each in creates:
        body = as_yaml(merged(each, {"metadata": {"name": _EACH_NAME}}), group_kind_of(each))
        groups[each["metadata"]["namespace"], body].append(name_of(each))
    return groups


def _words(verdict: Verdict, fields: Sequence[str]) -> list[str]:
    if isinstance(verdict, Admitted):
        expected = _fields(verdict.manifest)
        return ["admitted", *(f"{path}={expected.get(path, '')};" for path in fields)]
    return ["refused", *dict.fromkeys(filter(None, _grounds(verdict)))]


def _grounds(refusal: Refusal) -> Iterator[str]:
    yield _WORDS.get(refusal.ground, "")
    for text, field in refusal.reasons:
        if refusal.ground not in _WORDS:
            yield text
        elif refusal.ground is Ground.INVALID and MODELLED_FIELD.search(field):
            # Validation's wording changes between releases, except for a LimitRange's order.
            yield field.strip("[]") if field.startswith("[") else field
            yield text.rpartition(": ")[2] if " is greater than " in text else ""


def _fields_that_differed(step: Step) -> list[str]:
    """The JSONPaths at which an admitted object was stored otherwise than the model expects."""
    admitted = [each.manifest for each in step.verdicts if isinstance(each, Admitted)]
    if not (step.stored and admitted):
        return []
    live, expected = _fields(step.stored), _fields(admitted[0])
    return [p for p in sorted({*live, *expected}) if _value(live.get(p)) != _value(expected.get(p))]


def _fields(manifest: Manifest) -> dict[str, str]:
    def leaves(content: Any, path: str, wanted: bool) -> Iterator[tuple[str, str]]:
        if isinstance(content, dict):
            for key, value in content.items():
                step = str(key).replace(".", r"\.")
                yield from leaves(value, f"{path}.{step}", wanted or key in _DEFAULTED)
        elif isinstance(content, list):
            for index, value in enumerate(content):
                yield from leaves(value, f"{path}[{index}]", wanted)
        elif wanted and content is not None:
            yield path, str(content)

    return dict(leaves(manifest.get("spec"), ".spec", False))


def _value(text: str | None) -> object:
    with suppress(MalformedQuantity):
        return text and quantity(text)
    return text
