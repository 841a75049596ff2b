"""Histories in a few words. Each word is one event, and they happen in this order.

| Word        | Event                                                                             |
|-------------|-----------------------------------------------------------------------------------|
| `+s1` `?s1` | The test sends a create of the Secret s1, or a dry run. `c1` is a ConfigMap       |
| `s1!`       | It is answered: admitted, and stored unless it was a dry run                      |
| `s1:q,1/2`  | It is refused by the quota q, with 1 used of 2. Or `s1:exists`, `:409` or `:lost` |
| `-s1` `*s1` | The object goes; someone else stores it. `*p1` is a workload's pod, of 2 CPUs     |
| `q=A1`      | Admission writes the usage of q. `C` is the controller, and `U` is unknown        |
| `q<5`       | The limit in q's spec is edited                                                   |
| `.` `gap`   | The namespace settles; a watch cannot resume                                      |
| `event`     | A FailedCreate event says that quota has refused a controller                     |
| `restart`   | The API server comes back. `later` lets its controllers' time to reconnect pass   |

Every quota has been counted once before the history begins.
"""

import re
from itertools import count

from pytest_quota.errors import ApiError
from pytest_quota.judge import RECONNECTION
from pytest_quota.judge.fold import replayed
from pytest_quota.judge.history import (
    Attempt,
    Bookmark,
    Change,
    FailedCreate,
    Gap,
    History,
    Restart,
    Revision,
    Servers,
    Settled,
)
from pytest_quota.judge.standing import standing
from pytest_quota.labels import WORKLOAD
from pytest_quota.manifests import config_map, pod, resource_quota, secret, workload
from pytest_quota.model.context import Context
from pytest_quota.model.manifest import merged, ref_of
from pytest_quota.model.quota import Status
from pytest_quota.model.request import Create

MARKS = {".": Settled, "gap": Gap, "event": FailedCreate, "restart": Restart}
WRITERS = {"A": "admission", "C": "controller", "U": "unknown"}


def made(name):
    if name[0] == "p":
        metadata = {"labels": {WORKLOAD: "w"}, "generateName": "p"}
        return merged(pod(name=name, requests={"cpu": "2"}), {"metadata": metadata})
    return (secret if name[0] == "s" else config_map)(name)


def error(text, manifest):
    if text == "409":
        return ApiError(409, {"message": "cannot be fulfilled on resourcequotas"})
    if text == "exists":
        return ApiError(409, {"reason": "AlreadyExists"})
    quota, used, hard = re.split("[,/]", text)
    key = f"{manifest['kind'].lower()}s"
    figures = f"requested: {key}=1, used: {key}={used}, limited: {key}={hard}"
    return ApiError(403, {"message": f"exceeded quota: {quota}, {figures}"})


class Script:
    def __init__(self, quotas, racing):
        self.events, self._clock, self._racing = [], count(1), racing
        self._keys = {name: text.partition("=")[0] for name, text in quotas.items()}
        self._specs, self._shown, self._sent, self._stored = {}, {}, {}, {}
        for name, text in quotas.items():
            self._shown[name] = Status({}, {})
            self._edit(name, text.partition("=")[2])
            self._revise(name, "C", "0")
        replicas = workload("ReplicaSet")
        self._add(Attempt, next(self._clock), Create(replicas), None, replicas)
        self._add(Settled)

    def say(self, word):
        if word in MARKS:
            self._add(MARKS[word])
        elif word == "later":
            self._clock = count(next(self._clock) + RECONNECTION)
        elif word[0] in "+?":
            name = word[1:]
            self._sent[name] = next(self._clock), word[0] == "?", self._stored.get(name)
        elif word[0] in "-*":
            self._store(word[1:], made(word[1:]) if word[0] == "*" else None)
        elif found := re.fullmatch(r"(\w+)=([ACU])(\d+)", word):
            self._revise(*found.groups())
        elif "<" in word:
            self._edit(*word.split("<"))
        else:
            self._answer(*re.split("[!:]", word))

    def _add(self, sort, *fields):
        self.events.append(sort(next(self._clock), *fields))

    def _store(self, name, stored):
        self._stored[name] = stored
        self._add(Change, ref_of(made(name)), stored)

    def _answer(self, name, text):
        (sent, dry_run, old), manifest = self._sent.pop(name), made(name)
        answer = None if text == "lost" else error(text, manifest) if text else manifest
        request = Create(manifest, dry_run)
        self.events.append(Attempt(sent, next(self._clock), request, old, answer, self._racing))
        if not (text or dry_run):
            self._store(name, manifest)

    def _edit(self, name, limit):
        self._specs[name] = quota = resource_quota({self._keys[name]: limit}, name=name)
        self._add(Change, ref_of(quota), quota)
        self._add(Revision, name, quota, self._shown[name])

    def _revise(self, name, writer, used):
        spec, hard = self._specs[name], self._shown[name].hard
        status = Status.read({"hard": spec["spec"]["hard"], "used": {self._keys[name]: used}})
        self._shown[name] = status._replace(hard=hard) if writer == "A" else status
        self._add(Revision, name, spec, self._shown[name], WRITERS[writer])


def history(quotas, words, *, racing=False, alone=True):
    script = Script(quotas, racing)
    for word in words.split():
        script.say(word)
    events = [*script.events, Bookmark(script.events[-1].at + 9)]
    return History("ns", Context(), Servers(alone), events)


def outcome(told):
    """Of the last episode, in words. The earlier ones must have broken no rule."""
    *earlier, last = map(standing, replayed(told))
    assert not any(each.violations for each in earlier)
    causes = ", ".join(sorted({each.cause.id for each in last.excuses}))
    if last.violations:
        return " ".join(f"wrong: {last.violations[0].why}".split())
    if last.awaited:
        return "waiting"
    return (
        f"recount for {causes}" if last.stale else f"agreed with {causes}" if causes else "agreed"
    )
