"""The API server's `limitedResources`: what may be consumed only under a quota that covers it.

GKE limits the two critical priority classes in this way. No API shows the setting, but each refusal
quotes the part of it that applied.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from .scopes import Scope

TO_CONSUME = "insufficient quota to consume: "
TO_MATCH = "insufficient quota to match these scopes: "
_SCOPE = re.compile(r"\{(\w+) (\w*) \[([^]]*)\]\}")


class LimitedResources(NamedTuple):
    keys: frozenset[str] = frozenset()
    """An object that costs any of these needs a quota that selects it and has that key."""
    scopes: tuple[Scope, ...] = ()
    """An object in any of these needs a quota with a scope of that name which it is in."""

    def with_quoted(self, message: str) -> LimitedResources:
        """These, and those that a refusal names."""
        keys = re.match(r"[\w.,/-]*", message.partition(TO_CONSUME)[2])
        quoted = _SCOPE.findall(message.partition(TO_MATCH)[2])
        scopes = (Scope(name, operator, tuple(values.split())) for name, operator, values in quoted)
        return LimitedResources(
            self.keys.union(filter(None, keys[0].split(",") if keys else ())),
            tuple(dict.fromkeys((*self.scopes, *scopes))),
        )

    def __bool__(self) -> bool:
        return bool(self.keys or self.scopes)

    def __str__(self) -> str:
        return ", ".join([*sorted(self.keys), *map(as_quoted, self.scopes)])


def as_quoted(scope: Scope) -> str:
    return f"{{{scope.name} {scope.operator} [{' '.join(scope.values)}]}}"
