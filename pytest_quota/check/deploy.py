"""Tools and controllers together, stage by stage."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..model import kinds
from ..model.admission import malformed
from ..model.errors import NotModelled
from ..model.manifest import Manifest, dig, group_kind_of
from ..model.verdict import Admitted, Verdict
from ..simulation.cluster import ControllerId, SimulatedCluster, Written
from ..simulation.moves import Obstacle, surged
from ..simulation.settling import Contention, Stuck, settle, stuck_in
from .plan import FRESH, DeployPlan
from .stages import SENDING, Intent, Stage, ToolWrite
from .writes import RefusedWrite, refused, write

PODS_AND_CLAIMS = (kinds.POD, kinds.VOLUME_CLAIM)
_SECONDS = 60
"""A finished Job that is kept for no more seconds than this is gone once the deploy is over."""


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
        self.contentions: list[Contention] = []
        self.recreated: set[int | None] = set()
        """The places of the objects that had to be deleted first."""
        self.not_modelled: dict[int, str] = {}
        """By place, why the model has no answer for an object. It is then left out."""
        self._plan = plan
        self._exported: dict[str, list[Manifest]] = defaultdict(list)
        for action in exported:
            self._exported[action.namespace].append(action.manifest)

    @property
    def obstacles(self) -> list[Obstacle]:
        return [*self.failures, *self.stuck.values()]

    def run(self, stages: Sequence[Stage]) -> None:
        for stage in (each for each in stages if each.actions):
            refusals = self._stage(stage)
            sent = {each.at for each in stage.actions} if self.stuck else ()
            waited = [at for at in self.stuck if at in sent and stage.waits]
            self.failures += refusals
            self.failures += [replace(self.stuck.pop(at), when=stage.title) for at in waited]
            if waited:
                self.run([Stage(stage.on_failure)])
            if refusals or waited:
                break
        for action in (each for stage in stages for each in stage.actions):
            self._expire(action)

    def open(self, *namespaces: str) -> None:
        for name in namespaces:
            if name and name not in self.cluster.namespaces:
                contents = self._plan.present.namespaces.get(name, FRESH)
                objects = [*contents.objects, *self._exported[name]]
                self.cluster = self.cluster.opened(name, contents._replace(objects=objects))

    def settle(self) -> None:
        self.cluster, contentions = settle(self.cluster)
        earlier, self.stuck = self.stuck, {}
        failed = {each.at for each in self.failures if isinstance(each, Stuck)}
        for stuck in stuck_in(contentions):
            if stuck.at not in failed:
                race = earlier[stuck.at].race if stuck.at in earlier else None
                self.stuck[stuck.at] = replace(stuck, earlier=race)
        self.contentions += contentions

    def _stage(self, stage: Stage) -> list[RefusedWrite]:
        """The tool is taken to be faster than the controllers, unless the opposite is worse."""
        start, known = (self.cluster, self.stuck), len(self.contentions)
        verdicts, refusals = self._send(stage, keep_up=False)
        self.settle()
        if len(self.contentions) > known and any(map(_can_lose_a_race, stage.actions)):
            calm = self.cluster, self.stuck, self.contentions
            (self.cluster, self.stuck), self.contentions = start, self.contentions[:known]
            raced, more = self._send(stage, keep_up=True)
            if lost := {each.place for each in more} - {each.place for each in refusals}:
                refusals = [replace(each, is_raced=each.place in lost) for each in more]
                verdicts = raced | {p: raced[p] + verdicts.get(p, []) for p in raced if p in lost}
                self.settle()
            else:
                self.cluster, self.stuck, self.contentions = calm
        failed = {each.place for each in self.failures if isinstance(each, RefusedWrite)}
        self.verdicts |= {place: v for place, v in verdicts.items() if place not in failed}
        return refusals

    def _send(
        self, stage: Stage, keep_up: bool
    ) -> tuple[dict[int, list[Verdict]], list[RefusedWrite]]:
        verdicts, refusals = {}, []
        for action in stage.actions:
            self.open(action.namespace)
            before, written = self.cluster, self._write(action)
            self.cluster = written.cluster
            if action.intent not in SENDING:
                continue
            if action.place is not None:
                verdicts[action.place] = written.verdicts
            if written.is_recreated:
                self.recreated.add(action.place)
            if written.refusal:
                refusals.append(refused(before, action, written.refusal, stage.title))
                if stage.stops_at_refusal:
                    break
            elif keep_up and self.cluster.has_controller(action.at):
                self.cluster = surged(self.cluster, action.at)
        return verdicts, refusals

    def _write(self, action: ToolWrite) -> Written:
        given = None if action.place is None else self._plan.inputs.objects[action.place]
        if given and given.malformed and action.intent in SENDING:
            return Written([malformed(given.malformed[1])], self.cluster)
        try:
            return write(self.cluster, action)
        except NotModelled as error:
            self.not_modelled[action.place or 0] = str(error)
            return Written([Admitted(action.manifest)], self.cluster)

    def _expire(self, action: ToolWrite) -> None:
        if action.intent in SENDING and group_kind_of(action.manifest) == kinds.JOB:
            lifetime = dig(action.manifest, "spec", "ttlSecondsAfterFinished")
            is_idle = self.cluster.has_controller(action.at) and action.at not in self.cluster.busy
            has_run = is_idle and self.cluster.controller(action.at).replicas
            if has_run and lifetime in range(_SECONDS + 1):
                self.cluster = write(self.cluster, action.to(Intent.DELETE)).cluster


def _can_lose_a_race(action: ToolWrite) -> bool:
    """Controllers create such objects too, and unlike them a tool does not try again."""
    return action.intent in SENDING and group_kind_of(action.manifest) in PODS_AND_CLAIMS
