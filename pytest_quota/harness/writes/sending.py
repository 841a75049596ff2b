"""Sending a write, and putting each attempt into the history."""

from collections.abc import Callable
from dataclasses import replace

from ...judge.answers import Answer, is_quota_conflict
from ...judge.history import Attempt
from ...kube.client import Client
from ...kube.transport import OutcomeUnknown
from ...model.kinds import SECRET
from ...model.manifest import group_kind_of, ref_of
from ..record import without_values
from ..status.namespace import NamespaceObserver
from .request import ApiRequest

MOST_SENDS = 8
_MOST_SENDS_IN_A_RACE = 200
"""A late API server answers with a conflict for as long as it lags."""


def send(
    observer: NamespaceObserver,
    client: Client,
    request: ApiRequest,
    before_repeat: Callable[[], None] | None = None,
) -> Answer:
    """Until there is a verdict, which a lost answer or a conflict on a quota is not.

    A lone write has a `before_repeat`. Without one it is racing.
    """
    asked, old, _ = request.review()
    if is_secret := group_kind_of(request.new) == SECRET:
        asked = replace(asked, manifest=without_values(asked.manifest))
    is_racing, is_lost, why = before_repeat is None, False, ""
    for _ in range(_MOST_SENDS_IN_A_RACE if is_racing else MOST_SENDS):
        sent = observer.clock()
        answer: Answer | None = None
        try:
            answer = request.send(client)
        except OutcomeUnknown as error:
            is_lost, why = True, str(error)
        if is_lost and not isinstance(answer, dict):
            answer = request.recovered(client, answer)
        kept = without_values(answer) if is_secret and isinstance(answer, dict) else answer
        observer.add(Attempt(sent, observer.clock(), asked, old, kept, is_racing))
        if answer is not None:
            if not is_quota_conflict(answer):
                return answer
            why = f"{ref_of(request.new)} keeps meeting a conflict: {answer}"
        if before_repeat:
            before_repeat()
    raise OutcomeUnknown(why)
