"""Keeping a Secret's values out of error messages."""

import re

from ..errors import ApiError
from ..model.manifest import items
from .transport import OutcomeUnknown

_HOLDS_NO_VALUE = re.compile(
    r'secrets "[^"]*" (already exists|not found)$'
    r'|secrets( "[^"]*")? is forbidden: '
    r'(exceeded quota|failed quota|status unknown|insufficient quota|User ")'
    r'|Operation cannot be fulfilled on \w+ "[^"]*": the object has been modified'
    r"|Unauthorized$"
)
_POLICY = re.compile(r"ValidatingAdmissionPolicy '[\w.-]*'|admission webhook \"[\w.-]*\" denied")
_WITHHELD = "the server's words are withheld, since they can quote the Secret's values"


def without_secret_values(error: ApiError | OutcomeUnknown) -> ApiError | OutcomeUnknown:
    """A server quotes what it could not decode, the stored values too. So may a webhook."""
    if isinstance(error, OutcomeUnknown):
        return OutcomeUnknown(f"a write to a Secret got no proper answer; {_WITHHELD}")
    if _HOLDS_NO_VALUE.match(error.message):
        return type(error)(error.code, error.status)
    fields = [cause.get("field") or "" for cause in items(error.status, "details", "causes")]
    parts = [
        *_POLICY.findall(error.message)[:1],
        *(f"{each} is invalid" for each in fields if each),
    ]
    status = {
        "reason": error.status.get("reason"),
        "message": "; ".join([*parts, _WITHHELD]),
        "details": {"causes": [{"field": field} for field in fields]},
    }
    return type(error)(error.code, status)
