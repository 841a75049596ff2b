"""How much a file may hold. Input past a limit is refused, not worked through."""

from typing import Any

MOST_BYTES = 256 * 2**20
DEEPEST = 100
MOST_ALIASED = 1_000_000
"""How many values the aliases of one file may stand for."""

TOO_DEEP = f"nested more than {DEEPEST} levels deep"


class Unreadable(Exception):
    def __init__(self, line: int, why: str) -> None:
        super().__init__(f"line {line}: {why}")


def is_too_deep(document: Any) -> bool:
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(DEEPEST):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True
