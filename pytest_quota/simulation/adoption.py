"""A controller for a manifest, which takes over the objects that it already owns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product

from ..model import kinds, pods, workloads
from ..model.manifest import Manifest, Ref, annotation, dig, group_kind_of, items, name_of, ref_of
from ..model.rollout import Rollout
from ..model.state import NamespaceState
from ..model.usage import usage
from ..model.workloads import WORKLOADS, condition, is_finished, owner_of, pod_of, wanted_pods
from .controller import ClaimTemplate, Controller, PodRevision
from .injection import Injection, as_sent
from .parts import DEPLOYER_SLOT, POD_SLOT, Made, Requested, Stored, added, count, stub

RECORDS = {
    kinds.DEPLOYMENT: [("apps/v1", "ReplicaSet")],
    kinds.DEPLOYMENT_CONFIG: [("v1", "ReplicationController")],
    kinds.STATEFUL_SET: [("apps/v1", "ControllerRevision")],
    kinds.DAEMON_SET: [("apps/v1", "ControllerRevision")],
    kinds.CRON_JOB: [("batch/v1", "Job")],
    kinds.SERVICE: [("v1", "Endpoints"), ("discovery.k8s.io/v1", "EndpointSlice")],
}
# Only their number matters, so all controllers of a kind share these.
_REQUESTS = {
    owner: tuple(Requested(kind, stub(api_version, kind, "")) for api_version, kind in records)
    for owner, records in RECORDS.items()
}


def has_controller(manifest: Manifest) -> bool:
    """Whether anything is created on its behalf, in a way that is modelled."""
    group_kind, spec = group_kind_of(manifest), manifest.get("spec")
    if group_kind == kinds.SERVICE:
        return bool(dig(spec, "selector")) and dig(spec, "type") != "ExternalName"
    if group_kind == kinds.POD:
        ephemeral = any(volume.get("ephemeral") for volume in items(spec, "volumes"))
        return ephemeral or bool(items(spec, "resourceClaims"))
    return group_kind in WORKLOADS and not not_modelled(manifest)


def not_modelled(owner: Manifest) -> str:
    """What its controller would do that the model cannot follow, if anything."""
    if group_kind_of(owner) != kinds.DEPLOYMENT_CONFIG:
        return ""
    strategy = dig(owner, "spec", "strategy") or {}
    if strategy.get("type") == "Custom":
        return "a Custom deployment strategy"
    phases = product(("rollingParams", "recreateParams"), ("pre", "mid", "post"))
    hooks = (dig(strategy, *phase, "execNewPod") for phase in phases)
    return "a DeploymentConfig's lifecycle hook" if any(hooks) else ""


def updated(
    old: Controller | None,
    owner: Manifest,
    replicas: int,
    state: NamespaceState,
    injection: Injection | None = None,
) -> Controller:
    """The controller of a manifest that has just been written."""
    ref, fresh = ref_of(owner), _fresh(owner, state, injection)
    pace = Rollout.read(owner, state.context.rules, 0 if _has_ended(owner) else replicas)
    templates = tuple(
        ClaimTemplate(_claim(template, name_of(template), f"{name_of(template)}-{ref.name}"))
        for template in items(owner, "spec", "volumeClaimTemplates")
        if ref.group_kind == kinds.STATEFUL_SET
    )
    new = Controller(ref, owner, pace, fresh, (), templates)
    if old and old.revisions:
        new = new._replace(pace=old.pace, revisions=old.revisions, claims=old.claims).scaled(pace)
    if ref.group_kind == kinds.CRON_JOB or new.is_paused:
        return new
    if not new.revisions:
        return new.rolled()
    *earlier, last = new.revisions
    if ref.group_kind not in workloads.ROLLING:  # only pods yet to come have the new template
        current = fresh._replace(started=False, size=last.size, made=last.made)
        return new._replace(revisions=(*earlier, current))
    for index, revision in reversed(list(enumerate(new.revisions))):
        # Going back to an old template brings its ReplicaSet or ControllerRevision back into use.
        reused = revision is last or ref.group_kind != kinds.DEPLOYMENT_CONFIG
        template = reused and revision.pod and revision.pod.template
        if template and workloads.same_template(pod_of(owner), template):
            others = new.revisions[:index] + new.revisions[index + 1 :]
            return new._replace(revisions=(*others, revision._replace(pod=fresh.pod)))
    return new.rolled()


def existing_claims(
    controller: Controller, state: NamespaceState, replicas: range
) -> Iterator[dict[int, str]]:
    """For each claim template of a StatefulSet, the names of those that these replicas have."""
    first = dig(controller.owner, "spec", "ordinals", "start") or 0
    claims = state.objects.get(kinds.VOLUME_CLAIM, ())
    for requested, _ in controller.claim_templates:
        prefix = f"{name_of(requested.manifest)}-"
        candidates: Iterable[int] = replicas
        if len(replicas) > len(claims):  # there may be two billion
            ordinals = (name.removeprefix(prefix) for name in claims if name.startswith(prefix))
            candidates = sorted(int(n) - first for n in ordinals if n.isdecimal() and len(n) < 12)
        names = {n: f"{prefix}{first + n}" for n in candidates if n in replicas}
        yield {n: name for n, name in names.items() if name in claims}


class Adoption:
    """The controller of a stored object."""

    def __init__(
        self, owner: Manifest, owned: Mapping[Ref, list[Manifest]], state: NamespaceState
    ) -> None:
        self._owned, self._state, self._fresh = owned, state, _fresh(owner, state, None)
        self.taken: list[Ref] = []
        """The objects of `state` that it now stands for."""
        self.injection: Injection | None = None
        """As its newest pod shows it, if it has any."""
        revisions = tuple(self._revisions(owner))
        written = (owner, wanted_pods(owner), state, self.injection)
        controller = updated(None, *written)
        self.controller = controller._replace(revisions=revisions or controller.revisions)
        if group_kind_of(owner) == kinds.DEPLOYMENT:  # whose ReplicaSet may have been refused
            self.controller = updated(self.controller, *written)

    def _revisions(self, owner: Manifest) -> Iterator[PodRevision]:
        group_kind, children = group_kind_of(owner), self._children(owner)
        if group_kind in (kinds.SERVICE, kinds.POD):
            if made := self._made(children):
                yield self._fresh._replace(made=made, started=True)
            return
        slots = {kind for _, kind in RECORDS.get(group_kind, ())}
        records = sorted((each for each in children if each["kind"] in slots), key=_age)
        if group_kind in (kinds.DEPLOYMENT, kinds.DEPLOYMENT_CONFIG, kinds.CRON_JOB):
            for record in records:
                if not condition(record, "Failed"):  # such Jobs have a history of their own
                    pod = pod_of(record | {"metadata": owner["metadata"]})
                    revision = self._revision(pod, [record], self._children(record))
                    if group_kind == kinds.CRON_JOB:  # a run is not taken up again
                        yield revision._replace(pod=None)
                    else:
                        yield revision._replace(size=wanted_pods(record))
            return
        by_record = defaultdict(list)
        for child in children:
            label = dig(child, "metadata", "labels", "controller-revision-hash") or ""
            named = (r for r in records if label and name_of(r).endswith(label))
            by_record[name_of(next(named, records[-1] if records else owner))].append(child)
        for record in records[:-1]:
            template = dig(record, "data", "spec") or {}
            pod = pod_of(owner | {"spec": template})
            yield self._revision(pod, [record], by_record[name_of(record)])
        if children or _has_ended(owner):
            newest = name_of(records[-1] if records else owner)
            yield self._revision(pod_of(owner), records[-1:], by_record[newest])

    def _revision(
        self, pod: Manifest, records: list[Manifest], children: list[Manifest]
    ) -> PodRevision:
        """Pods that have failed or are being deleted are no longer their controller's."""
        is_a_jobs = dig(pod, "spec", "restartPolicy") in ("Never", "OnFailure")
        disowned = ("Failed",) if is_a_jobs else ("Failed", "Succeeded")
        own = [
            each
            for each in sorted(children, key=lambda each: (len(name_of(each)), name_of(each)))
            if group_kind_of(each) == kinds.POD and dig(each, "status", "phase") not in disowned
            if not dig(each, "metadata", "deletionTimestamp")
        ]
        claims = [claim for each in own for claim in self._children(each)]
        made = self._made([*records, *own, *claims])
        if own:
            self.injection = Injection.seen_in(max(own, key=_created), pod, self._state)
        requests = as_sent(pod, self.injection), self._fresh.records, _pod_claims(pod, self._state)
        return PodRevision(*requests, started=True, size=count(made, POD_SLOT), made=made)

    def _children(self, owner: Manifest) -> list[Manifest]:
        return [m for m in self._owned.get(ref_of(owner), ()) if self._state.get(ref_of(m))]

    def _made(self, manifests: Iterable[Manifest]) -> Made:
        made: Made = {}
        alike: dict[object, Stored] = {}
        context = self._state.context
        for each in manifests:
            slot = _slot(each)
            traits = [dig(each, "spec", "priorityClassName"), dig(each, "status", "qosClass")]
            key = slot, *traits, pods.has_deadline(each), *usage(each, context).items()
            made = added(made, alike.setdefault(key, Stored(slot, each)), 1)
            self.taken.append(ref_of(each))
        return made


def _slot(manifest: Manifest) -> str:
    owner = owner_of(manifest)
    if owner is None or owner.group_kind != kinds.POD:
        return str(manifest["kind"])
    name = annotation(manifest, "resource.kubernetes.io/pod-claim-name")
    return f"{manifest['kind']}/{name or name_of(manifest).removeprefix(f'{owner.name}-')}"


def _created(manifest: Manifest) -> str:
    return str(dig(manifest, "metadata", "creationTimestamp"))


def _age(record: Manifest) -> tuple[int, str, str]:
    return workloads.revision_of(record), _created(record), name_of(record)


def _has_ended(owner: Manifest) -> bool:
    return group_kind_of(owner) == kinds.JOB and is_finished(owner)


def _fresh(owner: Manifest, state: NamespaceState, injection: Injection | None) -> PodRevision:
    group_kind = group_kind_of(owner)
    records = _REQUESTS.get(group_kind, ())
    if group_kind not in WORKLOADS:
        return PodRevision(None, records + _pod_claims(owner, state))
    if group_kind == kinds.DEPLOYMENT_CONFIG:
        records += (Requested(DEPLOYER_SLOT, workloads.deployer_pod(owner)),)
    pod = pod_of(owner)
    return PodRevision(as_sent(pod, injection), records, _pod_claims(pod, state))


def _pod_claims(pod: Manifest, state: NamespaceState) -> tuple[Requested, ...]:
    found = [
        _claim(template, volume.get("name"), f"{name_of(pod)}-{volume.get('name')}")
        for volume in items(pod, "spec", "volumes")
        if (template := dig(volume, "ephemeral", "volumeClaimTemplate"))
    ]
    for claim in items(pod, "spec", "resourceClaims"):
        name = claim.get("resourceClaimTemplateName")
        if template := state.get(Ref(kinds.DEVICE_CLAIM_TEMPLATE, name or "")):
            spec = dig(template, "spec", "spec")
            manifest = stub(template["apiVersion"], "ResourceClaim", name_of(pod), spec=spec)
            found.append(Requested(f"ResourceClaim/{claim.get('name')}", manifest))
    return tuple(found)


def _claim(template: Manifest, slot: object, name: str) -> Requested:
    claim = stub("v1", kinds.VOLUME_CLAIM.kind, name, spec=template.get("spec"))
    claim["metadata"]["annotations"] = dig(template, "metadata", "annotations")
    return Requested(f"{kinds.VOLUME_CLAIM.kind}/{slot}", claim)
