"""Tools and controllers together, stage by stage."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..documents.manifests import bad_input
from ..errors import BadInput
from ..model import kinds
from ..model.admission import malformed
from ..model.errors import NotModelled
from ..model.manifest import Manifest, dig, group_kind_of
from ..model.verdict import Cause, Verdict
from ..simulation.cluster import ControllerId, Existing, SimulatedCluster
from ..simulation.moves import surged
from ..simulation.parts import stub
from ..simulation.settling import Contest, settle
from ..text import printable
from .obstacles import Obstacle, RefusedWrite, Stuck, stuck_in
from .plan import DeployPlan
from .tools.stages import Intent, Stage, ToolWrite
from .writes import Written, lack, write

_FRESH = Existing(
    [stub("v1", "ServiceAccount", "default"), stub("v1", "ConfigMap", "kube-root-ca.crt")]
)
_SENDING = (Intent.APPLY, Intent.CREATE)
_MOMENTS = 60
"""A finished Job that is kept for no more seconds than this is gone once the deploy is over."""


@contextmanager
def blamed_on(where: object = None) -> Iterator[None]:
    """Whatever follows would rest on a guess, so there is no going on."""
    try:
        yield
    except NotModelled as error:
        why = f"not modelled: {error}"
        raise bad_input(str(where), why) if where else BadInput(printable(why)) from None


class Deploy:
    """It moves its cluster on, and keeps what happened on the way."""

    def __init__(
        self, plan: DeployPlan, cluster: SimulatedCluster, exported: Sequence[ToolWrite] = ()
    ) -> None:
        self.cluster = cluster
        self.verdicts: dict[int, list[Verdict]] = {}
        """By the place of each object that was sent. Its first refusal stands."""
        self.failures: list[Obstacle] = []
        self.stuck: dict[ControllerId, Stuck] = {}
        """The controllers that are refused now. A later stage may yet make room for them."""
        self.contests: list[Contest] = []
        self.varying: set[str] = set()
        """The namespaces whose LimitRanges gave an object defaults at random."""
        self._plan = plan
        self._exported: dict[str, list[Manifest]] = defaultdict(list)
        for action in exported:
            self._exported[action.namespace].append(action.manifest)

    @property
    def obstacles(self) -> list[Obstacle]:
        return [*self.failures, *self.stuck.values()]

    def run(self, stages: Sequence[Stage]) -> None:
        for stage in stages:
            refusals = self._stage(stage)
            sent = {each.at for each in stage.actions} if self.stuck else ()
            waited = [at for at in self.stuck if at in sent and stage.waits]
            self.failures += refusals + [
                self.stuck.pop(at)._replace(when=stage.title) for at in waited
            ]
            if waited:
                self.run([Stage(stage.on_failure)] if stage.on_failure else [])
            if refusals or waited:
                return

    def open(self, namespace: str) -> None:
        if namespace and namespace not in self.cluster.namespaces:
            contents = self._plan.present.namespaces.get(namespace, _FRESH)
            objects = [*contents.objects, *self._exported[namespace]]
            with blamed_on():
                self.cluster = self.cluster.opened(namespace, contents._replace(objects=objects))

    def settle(self) -> None:
        with blamed_on():
            self.cluster, contests = settle(self.cluster)
        earlier, self.stuck = self.stuck, {}
        failed = {each.at for each in self.failures if isinstance(each, Stuck)}
        for stuck in (each for contest in contests for each in stuck_in(contest)):
            if stuck.at not in failed:
                race = stuck.race or (earlier[stuck.at].race if stuck.at in earlier else None)
                self.stuck[stuck.at] = stuck._replace(race=race)
        self.contests += contests

    def _stage(self, stage: Stage) -> list[RefusedWrite]:
        """The tool is taken to be faster than the controllers, unless the opposite is worse."""
        start, contests, stuck = self.cluster, len(self.contests), self.stuck
        verdicts, refusals = self._send(stage, keep_up=False)
        self.settle()
        if len(self.contests) > contests and any(map(_can_lose_a_race, stage.actions)):
            calm = self.cluster, self.stuck, self.contests
            self.cluster, self.stuck, self.contests = start, stuck, self.contests[:contests]
            raced, more = self._send(stage, keep_up=True)
            refused = {each.action.place for each in refusals}
            if lost := {each.action.place for each in more} - refused:
                refusals = [each._replace(is_raced=each.action.place in lost) for each in more]
                verdicts = {
                    p: v + (verdicts.get(p, []) if p in lost else []) for p, v in raced.items()
                }
                self.settle()
            else:
                self.cluster, self.stuck, self.contests = calm
        failed = {each.action.place for each in self.failures if isinstance(each, RefusedWrite)}
        self.verdicts |= {place: v for place, v in verdicts.items() if place not in failed}
        self._expire(stage)
        return refusals

    def _send(
        self, stage: Stage, keep_up: bool
    ) -> tuple[dict[int, list[Verdict]], list[RefusedWrite]]:
        verdicts, refusals = {}, []
        for action in stage.actions:
            self.open(action.namespace)
            before, written = self.cluster, self._write(action)
            self.cluster = written.cluster
            if action.intent not in _SENDING:
                continue
            if action.place is not None:
                verdicts[action.place] = written.verdicts
            if written.defaults_vary:
                self.varying.add(action.namespace)
            if refusal := written.refusal:
                sent, needs = (
                    lack(before, action)
                    if refusal.cause is Cause.EXCEEDED
                    else (action.manifest, {})
                )
                refusals.append(RefusedWrite(action, refusal, before, sent, needs, stage.title))
                if stage.stops_at_refusal:
                    break
            elif keep_up and self.cluster.controller(at := action.at):
                self.cluster = surged(self.cluster, at)
        return verdicts, refusals

    def _write(self, action: ToolWrite) -> Written:
        located = None if action.place is None else self._plan.objects[action.place]
        if located and located.malformed and action.intent in _SENDING:
            return Written([malformed(located.malformed[1])], self.cluster)
        with blamed_on(located and located.where):
            return write(self.cluster, action)

    def _expire(self, stage: Stage) -> None:
        for action in stage.actions:
            if action.intent in _SENDING and group_kind_of(action.manifest) == kinds.JOB:
                lifetime = dig(action.manifest, "spec", "ttlSecondsAfterFinished")
                at = action.at
                job = self.cluster.controller(at)
                has_finished = job and job.replicas and at not in self.cluster.busy
                if has_finished and lifetime is not None and lifetime <= _MOMENTS:
                    self.cluster = write(self.cluster, action.to(Intent.DELETE)).cluster


def _can_lose_a_race(action: ToolWrite) -> bool:
    """Controllers create such objects too, and unlike them a tool does not try again."""
    return action.intent in _SENDING and group_kind_of(action.manifest) in (
        kinds.POD,
        kinds.VOLUME_CLAIM,
    )
