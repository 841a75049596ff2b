"""What admission answers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from .kinds import Kind
from .manifest import Manifest


class Ground(Enum):
    """On which a write is refused."""

    MALFORMED = "malformed"
    INVALID = "invalid"
    ALREADY_EXISTS = "already exists"
    CLASS = "refused by its class"
    LIMIT_RANGE = "outside a LimitRange"
    MUST_SPECIFY = "must specify"
    UNCOVERED_KEY = "insufficient quota to consume"
    UNCOVERED_SCOPE = "insufficient quota to match"
    EXCEEDED = "exceeded quota"


_CODES = {
    Ground.MALFORMED: 400,
    Ground.ALREADY_EXISTS: 409,
    Ground.INVALID: 422,
    Ground.UNCOVERED_SCOPE: 500,
}


class Reason(NamedTuple):
    """One thing that is wrong, in the API server's words. Only validation names a field."""

    text: str
    field: str = ""

    def __str__(self) -> str:
        return f"{self.field}: {self.text}" if self.field else self.text


@dataclass(frozen=True)
class Admitted:
    manifest: Manifest
    """The object as it is stored, with the defaults that bear on quota."""


@dataclass(frozen=True)
class Refusal:
    ground: Ground
    reasons: tuple[Reason, ...] = ()

    @staticmethod
    def because(ground: Ground, *texts: str) -> Refusal:
        return Refusal(ground, tuple(map(Reason, texts)))

    @staticmethod
    def if_any(ground: Ground, reasons: Iterable[Reason]) -> Refusal | None:
        distinct = tuple(dict.fromkeys(reasons))
        return Refusal(ground, distinct) if distinct else None

    @property
    def code(self) -> int:
        return _CODES.get(self.ground, 403)

    def message(self, kind: Kind, name: str) -> str:
        why = ", ".join(map(str, self.reasons))
        if len(self.reasons) > 1:
            why = f"[{why}]"
        group, _, version = kind.api_version.rpartition("/")
        match self.ground:
            case Ground.MALFORMED:
                sent = f'{kind.name} in version "{version}"'
                return f"{sent} cannot be handled as a {kind.name}: {why}"
            case Ground.INVALID:
                return f'{kind.name}{"." if group else ""}{group} "{name}" is invalid: {why}'
            case Ground.ALREADY_EXISTS:
                return f'{kind.resource} "{name}" already exists'
            case Ground.UNCOVERED_SCOPE:
                return why
            case _:
                return f'{kind.resource} "{name}" is forbidden: {why}'


Verdict = Admitted | Refusal
