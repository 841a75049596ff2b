"""Case files: `NAME.quota.yaml`. Version 2 adds fields to version 1, which is frozen."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from ..config.options import PROFILES
from ..documents import Document, Position, read_documents
from ..documents.manifests import bad_input, manifests_in
from ..documents.spelling import refuse_misspelt_kind
from ..documents.yaml_writer import to_yaml
from ..errors import BadInput
from ..model.defects import Defect
from ..model.errors import MalformedQuantity, NotModelled
from ..model.kinds import CLASSES, CLUSTER_QUOTA, RESOURCE_QUOTA
from ..model.manifest import GroupKind, Manifest, group_kind_of, name_of
from ..model.quantity import quantity
from ..model.workloads import WORKLOADS
from .case import (
    MOST_CLIENTS,
    MOST_TRIES,
    NOT_CONCURRENT,
    Action,
    Case,
    Clients,
    Concurrently,
    Verb,
    actions_in,
    is_concurrent,
    needs_of,
    subject_of,
)

DEFECTS = {defect.id: defect for defect in Defect}
_MOST_REQUESTS = 5000

_Text = Annotated[str, Field(min_length=1)]
_Mapping = Annotated[Manifest, Field(min_length=1)]


class _Fields(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", alias_generator=to_camel)


class _File(_Fields):
    version: int
    profile: Literal[PROFILES] = ""  # type: ignore[valid-type]
    needs: list[str] = []
    bug: str | int = ""
    tries: int = Field(1, ge=1, le=MOST_TRIES)
    without_defects: list[Literal[tuple(DEFECTS)]] = []  # type: ignore[valid-type]
    steps: list[Any] = Field(min_length=1)


class _Step(_Fields):
    """Its subclasses have the fields of an `Action`, with the file's names as aliases."""

    namespace: str = ""
    used: dict[str, dict[str, Any]] = {}


class _Write(_Step):
    dry_run: bool = False
    refused: bool | _Text | None = None
    wait_for_pods: bool = False


class _Create(_Write):
    body: _Mapping = Field(alias="create")


class _Patch(_Write):
    subject: _Text = Field(alias="patch")
    subresource: Literal["", "status", "resize"] = ""
    body: _Mapping = Field(alias="with")


class _Delete(_Step):
    subject: _Text = Field(alias="delete")


class _Clients(_Fields):
    clients: int = Field(1, ge=1)
    rounds: int = Field(1, ge=1)
    steps: list[Any] = Field(min_length=1)


class _Concurrently(_Fields):
    concurrently: list[dict[str, Any]] = Field(min_length=1)


_STEPS: dict[Verb, type[_Step]] = {"create": _Create, "patch": _Patch, "delete": _Delete}


def read_case(path: Path) -> Case:
    documents = read_documents(path)
    with _blaming(str(path)):
        if len(documents) != 1 or not isinstance(content := documents[0], dict):
            raise ValueError("a case is one YAML mapping, with `version` and `steps`")
        if content.get("version") not in (1, 2):
            found = f"is {content['version']!r}" if "version" in content else "is missing"
            raise ValueError(f"version {found}, and this pytest-quota reads versions 1 and 2")
        written = _File.model_validate(content)
    steps, created = list[Action | Concurrently](), dict[str, Manifest]()
    for number, each in enumerate(written.steps, 1):
        where = f"{path}, step {number}"
        if isinstance(each, dict) and "concurrently" in each:
            steps.append(_concurrently(each, where))
        else:
            with _blaming(where):
                steps.append(_action(each, created))
    without = tuple(DEFECTS[each] for each in written.without_defects)
    case = Case(
        (*steps,), written.profile, (*written.needs,), str(written.bug), written.tries, without
    )
    if is_concurrent(case.steps) and "cluster-quota" in needs_of(case.steps):
        raise bad_input(str(path), "concurrent clients cannot be judged under a cluster quota")
    if _version(case) > written.version:
        raise bad_input(str(path), "it has fields of version 2, but says that it is of version 1")
    return case


def _version(case: Case) -> int:
    """The oldest that can say it, so that older releases read all that they can."""
    newer = any(each.namespace or each.wait_for_pods for each in actions_in(case.steps))
    by_chance = is_concurrent(case.steps) or case.tries > 1
    return 2 if newer or by_chance or case.without_defects else 1


@contextmanager
def _blaming(where: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        # A value that may have one of several types gets a complaint for each.
        complaints = dict.fromkeys(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
        raise bad_input(where, "; ".join(complaints)) from None
    except (ValueError, BadInput) as error:
        raise bad_input(where, error) from None


def _concurrently(content: Manifest, where: str) -> Concurrently:
    with _blaming(where):
        written = _Concurrently.model_validate(content).concurrently
    groups = tuple(_clients(each, f"{where}, group {n}") for n, each in enumerate(written, 1))
    if sum(group.count for group in groups) > MOST_CLIENTS:
        raise bad_input(where, f"there can be {MOST_CLIENTS} clients at most")
    if sum(group.count * group.rounds * len(group.steps) for group in groups) > _MOST_REQUESTS:
        raise bad_input(where, f"the clients can send {_MOST_REQUESTS:,} requests at most")
    return Concurrently(groups)


def _clients(content: Manifest, where: str) -> Clients:
    with _blaming(where):
        written = _Clients.model_validate(content)
    steps, created = [], dict[str, Manifest]()
    for number, each in enumerate(written.steps, 1):
        with _blaming(f"{where}, step {number}"):
            if isinstance(each, dict) and each.keys() & {"refused", "used", "namespace"}:
                raise ValueError("a client's steps take no refused, used or namespace")
            steps.append(action := _action(each, created))
            if action.verb == "create" and group_kind_of(action.body) in NOT_CONCURRENT:
                raise ValueError(f"a {action.body['kind']} cannot be created concurrently")
    return Clients(written.clients, written.rounds, tuple(steps))


def _action(content: Any, created: dict[str, Manifest]) -> Action:
    verbs = [verb for verb in _STEPS if isinstance(content, dict) and verb in content]
    if len(verbs) != 1:
        raise ValueError(f"a step is a mapping with exactly one of {', '.join(_STEPS)}")
    verb, fields = verbs[0], dict(_STEPS[verbs[0]].model_validate(content))
    if verb == "create":
        _check_manifest(body := fields["body"], verb)
        refuse_misspelt_kind(body, Position(verb))
        if not name_of(body):
            raise ValueError("create: metadata.name is required")
        fields["subject"] = subject_of(body)
        created[subject_of(body)] = body
    else:
        _check_edit(Action(verb, **fields), created)
    action = Action(verb, **fields)
    _check_fields_suit_kind(action, group_kind_of(created[action.subject]))
    for quota, figures in action.used.items():
        _check_figures(quota, figures, created)
    return action


def _check_fields_suit_kind(action: Action, kind: GroupKind) -> None:
    if action.wait_for_pods and (kind not in WORKLOADS or action.dry_run):
        raise ValueError("waitForPods is for a write to a workload that is not a dry run")
    if kind != CLUSTER_QUOTA:
        return
    if action.dry_run or action.subresource or action.refused is not None:
        raise ValueError("a ClusterResourceQuota takes no dryRun, subresource or refused")
    if "selector" in (action.body.get("spec") or {}):
        raise ValueError("leave out spec.selector: it selects all of the case's namespaces")


def _check_edit(action: Action, created: Mapping[str, Manifest]) -> None:
    if not (old := created.get(action.subject)):
        known = ", ".join(created) or "nothing"
        raise ValueError(
            f"{action.verb}: no earlier step creates {action.subject}; they create {known}"
        )
    if group_kind_of(old) in CLASSES:
        raise ValueError(f"{action.verb}: a class can only be created")
    _check_manifest(action.body | {key: old[key] for key in ("apiVersion", "kind")}, "with")
    if {"name", "namespace"} & set(action.body.get("metadata") or ()):
        raise ValueError("with: a patch cannot change metadata.name or metadata.namespace")


def _check_manifest(manifest: Manifest, field: str) -> None:
    found = manifests_in([Document(manifest, Position(field))])
    if [each.manifest for each in found] != [manifest]:
        raise ValueError(f"{field} takes one object, not a list")


def _check_figures(
    quota: str, figures: Mapping[str, object], created: Mapping[str, Manifest]
) -> None:
    if not any(f"{kind.kind}/{quota}" in created for kind in (RESOURCE_QUOTA, CLUSTER_QUOTA)):
        raise ValueError(f"used.{quota}: used maps the name of a quota of this case to its figures")
    for key, value in figures.items():
        try:
            quantity(value)
        except (MalformedQuantity, NotModelled):
            raise ValueError(f"used.{quota}[{key}] must be a quantity, but is {value!r}") from None


def as_yaml(case: Case, comment: str = "") -> str:
    header = {
        "version": _version(case),
        "profile": case.profile,
        "needs": list(case.needs),
        "bug": case.bug,
        "tries": case.tries if case.tries > 1 else None,
        "withoutDefects": [defect.id for defect in case.without_defects],
    }
    content = _given(header) | {"steps": list(map(_fields, case.steps))}
    remarks = "".join(f"# {line}".rstrip() + "\n" for line in comment.splitlines())
    return remarks + to_yaml(content, compact=True)


def _fields(step: Action | Concurrently) -> Manifest:
    if isinstance(step, Concurrently):
        groups = [
            {"clients": each.count, "rounds": each.rounds, "steps": list(map(_fields, each.steps))}
            for each in step.groups
        ]
        return {"concurrently": groups}
    actions: dict[str, Manifest] = {
        "create": {"create": step.body},
        "patch": {"patch": step.subject, "subresource": step.subresource, "with": step.body},
        "delete": {"delete": step.subject},
    }
    refused = {} if step.refused is None else {"refused": step.refused}
    return (
        _given({**actions[step.verb], "namespace": step.namespace, "dryRun": step.dry_run})
        | refused
        | _given({"waitForPods": step.wait_for_pods, "used": step.used})
    )


def _given(fields: Mapping[str, object]) -> Manifest:
    return {key: value for key, value in fields.items() if value}
