"""Histories as JSON, so that a failure can be judged again. They never hold a Secret's values."""

import json
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from ..errors import ApiError
from ..model.context import Context
from ..model.kinds import Kind, Kinds
from ..model.limited import LimitedResources
from ..model.manifest import GroupKind, Ref
from ..model.quota import Status
from ..model.release import Release
from ..model.request import Create, Update
from ..model.resources import as_text, resources
from ..model.rules import Gate, Rules
from ..model.scopes import Scope
from .history import Attempt, Change, Event, History, Revision, Servers

VERSION = 1
_EVENTS: dict[str, type[Event]] = {each.__name__: each for each in get_args(Event)}


class _Timed(BaseModel, extra="allow"):
    at: float
    answered: float = 0


class _Namespace(BaseModel):
    name: str
    cluster: dict[str, Any]
    servers: Servers
    events: list[_Timed]


def as_json(histories: Sequence[History]) -> str:
    namespaces = [
        {
            "name": name,
            "cluster": _plain_context(context),
            "servers": servers._asdict(),
            "events": [{"type": type(each).__name__, **_plain_event(each)} for each in events],
        }
        for name, context, servers, events in histories
    ]
    return json.dumps({"version": VERSION, "namespaces": namespaces})


def from_json(text: str | bytes) -> list[History]:
    """Raises ValueError if it is no history of this version."""
    try:
        saved = json.loads(text)
        if saved["version"] != VERSION:
            raise ValueError(f"its version is {saved['version']!r}, and we read {VERSION}")
        return [
            History(each.name, _context(each.cluster), each.servers, [*map(_event, each.events)])
            for each in map(_Namespace.model_validate, saved["namespaces"])
        ]
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{' > '.join(map(str, first['loc']))}: {first['msg']}") from None
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"a field is missing or wrong: {error}") from None


def _plain_context(context: Context) -> dict[str, Any]:
    rules, limited = context.rules, context.limited
    return {
        "release": str(rules.release),
        "emulated": rules.emulated and str(rules.emulated),
        "gates": sorted(gate.name for gate in rules.gates),
        "kinds": [*map(astuple, context.kinds)],
        "classes": [*context.classes.values()],
        "limited": [sorted(limited.keys), limited.scopes] if limited else None,
    }


def _context(plain: dict[str, Any]) -> Context:
    gates = frozenset(Gate[name] for name in plain["gates"])
    emulated = plain["emulated"] and Release.parse(plain["emulated"])
    keys, scopes = plain["limited"] or ((), ())
    return Context(
        Rules(Release.parse(plain["release"]), gates, emulated=emulated),
        Kinds(Kind(*each) for each in plain["kinds"]),
        limited=LimitedResources(
            frozenset(keys), tuple(Scope(name, test, tuple(of)) for name, test, of, _ in scopes)
        ),
    ).with_classes(*plain["classes"])


def _plain_event(event: Event) -> dict[str, Any]:
    plain = event._asdict()
    if isinstance(event, Attempt):
        request, answer = event.request, event.answer
        plain["request"] = {"manifest": request.manifest, "dry_run": request.dry_run}
        if isinstance(request, Update):
            plain["request"]["subresource"] = request.subresource
        if isinstance(answer, ApiError):
            plain |= {"answer": answer.status, "code": answer.code}
    elif isinstance(event, Revision):
        status = {part: as_text(amounts) for part, amounts in event.status._asdict().items()}
        plain |= {"status": status, "elsewhere": as_text(event.elsewhere)}
    return plain


def _event(timed: _Timed) -> Event:
    plain = timed.model_dump(exclude_unset=True)
    sort = _EVENTS[plain.pop("type")]
    if sort is Attempt:
        sent = plain["request"]
        plain["request"] = Update(**sent) if "subresource" in sent else Create(**sent)
        if "code" in plain:
            plain["answer"] = ApiError(plain.pop("code"), plain["answer"])
    elif sort is Change:
        kind, name = plain["ref"]
        plain["ref"] = Ref(GroupKind(*kind), name)
    elif sort is Revision:
        plain["status"] = Status.read(plain["status"])
        plain["elsewhere"] = resources(plain["elsewhere"])
    return sort(**plain)
