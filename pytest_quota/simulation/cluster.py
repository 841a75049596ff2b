"""Namespaces, the cluster quotas that span them and their controllers, as one immutable value."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

from rpds import HashTrieMap, HashTrieSet

from ..model.cluster_quota import ClusterQuotaIndex
from ..model.context import Context
from ..model.kinds import CLASSES, CLUSTER_QUOTA, DAEMON_SET, LIMIT_RANGE, NAMESPACE, RESOURCE_QUOTA
from ..model.manifest import Manifest, Ref, dig, group_kind_of, merged, name_of, ref_of
from ..model.quantity import ZERO
from ..model.quota import Quota, QuotaUsage
from ..model.request import Delete, Request
from ..model.resources import Resources, total
from ..model.rollout import Rollout
from ..model.state import NamespaceState
from ..model.step import step
from ..model.verdict import Admitted, Refusal, Verdict
from ..model.workloads import WORKLOADS, owner_of, pod_of, wanted_pods
from .admission import Admission, Limit, QuotaId
from .adoption import Adoption, has_controller, updated
from .controller import Controller, PodRevision
from .injection import Injection
from .parts import Requested, Stored, added


class ControllerId(NamedTuple):
    namespace: str
    ref: Ref


class Existing(NamedTuple):
    """What a namespace holds when the simulation starts."""

    objects: Sequence[Manifest] = ()
    unseen: Mapping[str, Resources] = {}
    """By quota, the usage that its status reports beyond what these objects explain."""
    whole: bool = True
    """Whether pods and their owners are all there, so that controllers can take them over."""


class Written(NamedTuple):
    verdicts: list[Verdict]
    """Every answer that the server may give, led by the worst, which is acted on."""
    cluster: SimulatedCluster
    is_recreated: bool = False
    """Whether an object that cannot be updated had to be deleted first."""

    @property
    def refusal(self) -> Refusal | None:
        return self.verdicts[0] if isinstance(self.verdicts[0], Refusal) else None


class SimulatedNamespace(NamedTuple):
    name: str
    state: NamespaceState
    """Its usage includes what controllers hold, but its objects do not."""
    admission: Admission
    joined: tuple[str, ...] = ()
    """The cluster quotas that select it."""
    controllers: HashTrieMap[Ref, Controller] = HashTrieMap()
    owned: Mapping[Ref, list[Manifest]] = {}
    """By owner, the objects that it controlled at the start."""
    unseen: Mapping[str, Resources] = {}
    injections: HashTrieMap[Ref, Injection] = HashTrieMap()
    """Of each workload that had pods at the start."""

    def counted(self, quota: Quota) -> Resources:
        context = self.state.context
        held = (
            {key: amount * copies for key, amount in quota.charge(stored.manifest, context).items()}
            for controller in sorted(self.controllers.values(), key=lambda each: each.turn)
            for stored, copies in controller.holdings()
        )
        return total(self.state.count(quota), quota.share(self.unseen.get(quota.name, {})), *held)

    def created_by(self, manifest: Manifest) -> list[Stored]:
        """The object and one of each thing that is made for it, with their defaults."""
        requests = [Requested("", manifest)]
        if has_controller(manifest):
            controller = updated(None, manifest, 1, self.state)
            fresh, claims = controller.fresh, (t.requested for t in controller.claim_templates)
            requests += filter(None, (fresh.pod, *fresh.records, *fresh.pod_claims, *claims))
        elif group_kind_of(manifest) in WORKLOADS:
            requests.append(Requested("", pod_of(manifest)))
        return [self.admission.review(each).stored for each in requests]


class SimulatedCluster(NamedTuple):
    outside: NamespaceState
    """The objects that are in no namespace, and the context."""
    elsewhere: Mapping[str, Resources] = {}
    """Each cluster quota's usage in namespaces that are not simulated."""
    nodes: int | None = None
    namespaces: HashTrieMap[str, SimulatedNamespace] = HashTrieMap()
    shared: HashTrieMap[str, QuotaUsage] = HashTrieMap()
    selectors: ClusterQuotaIndex = ClusterQuotaIndex()
    busy: HashTrieSet[ControllerId] = HashTrieSet()
    """The controllers that may have something to do."""
    turns: int = 0

    @property
    def context(self) -> Context:
        return self.outside.context

    def has_controller(self, at: ControllerId) -> bool:
        return (
            at.namespace in self.namespaces and at.ref in self.namespaces[at.namespace].controllers
        )

    def controller(self, at: ControllerId) -> Controller:
        return self.namespaces[at.namespace].controllers[at.ref]

    def admission(self, at: ControllerId) -> Admission:
        return self.namespaces[at.namespace].admission

    def labelled(self, namespace: str) -> Manifest:
        """The Namespace, as far as it is known."""
        labels = {"metadata": {"labels": {"kubernetes.io/metadata.name": namespace}}}
        return merged(self.outside.get(Ref(NAMESPACE, namespace)), labels)

    def usage(self, quota: QuotaId) -> QuotaUsage:
        table = self.namespaces[quota.namespace].state.usages if quota.namespace else self.shared
        return table[quota.name]

    def usages(self) -> dict[QuotaId, QuotaUsage]:
        own = (
            (QuotaId(where, name), usage)
            for where in sorted(self.namespaces)
            for name, usage in self.namespaces[where].state.usages.items()
        )
        return dict(own) | {QuotaId("", name): self.shared[name] for name in sorted(self.shared)}

    def usages_in(self, namespace: str) -> list[QuotaUsage]:
        return [self.usage(quota) for quota in self.namespaces[namespace].admission.quotas]

    def room(self, limit: Limit) -> int:
        """In a quantity's smallest units."""
        quota, used = self.usage(limit[0])
        return quota.hard[limit[1]].nanos - used[limit[1]].nanos

    def put(self, manifest: Manifest) -> SimulatedCluster:
        """With an object that is in no namespace."""
        group_kind, name = group_kind_of(manifest), name_of(manifest)
        outside = self.outside.put(manifest)
        if group_kind in CLASSES:
            outside = replace(outside, context=outside.context.with_classes(manifest))
        cluster = self._replace(outside=outside)
        if group_kind == CLUSTER_QUOTA:
            quota = Quota.read(manifest, self.context)
            used = dict.fromkeys(quota.tracked, ZERO) | quota.share(self.elsewhere.get(name, {}))
            shared = self.shared.insert(name, QuotaUsage(quota, used))
            cluster = cluster._replace(shared=shared, selectors=self.selectors.with_quota(manifest))
        if group_kind == NAMESPACE and name in self.namespaces:
            return _rejoined(cluster, self.namespaces[name])
        if group_kind == CLUSTER_QUOTA or group_kind in CLASSES:
            for _, namespace in sorted(self.namespaces.items()):
                still = (n for n in namespace.joined if (group_kind, n) != (CLUSTER_QUOTA, name))
                cluster = _rejoined(cluster, namespace._replace(joined=tuple(still)))
        return cluster

    def opened(self, name: str, contents: Existing) -> SimulatedCluster:
        """With a further namespace, whose controllers have taken over what they own."""
        state = NamespaceState.of(self.context, contents.objects)
        owned: dict[Ref, list[Manifest]] = {}
        tops = []
        for each in state if contents.whole else ():
            if owner := owner_of(each):
                owned.setdefault(owner, []).append(each)
            if not owner or (group_kind_of(each) in WORKLOADS and owner[0] not in WORKLOADS):
                tops.append(each)
        namespace = SimulatedNamespace(name, state, Admission(state, {}), owned=owned)
        cluster = _rejoined(self, namespace._replace(unseen=contents.unseen))
        for each in tops:
            if has_controller(each) and not dig(each, "metadata", "deletionTimestamp"):
                cluster = _adopting(cluster, name, each)
        return cluster.recounted(name) if contents.unseen else cluster

    def under(
        self, name: str, own: Mapping[str, QuotaUsage], shared: Sequence[QuotaUsage]
    ) -> SimulatedCluster:
        """With a namespace's usage as it is known otherwise, and these as its cluster quotas."""
        namespace, totals = self.namespaces[name], {each.quota.name: each for each in shared}
        namespace = namespace._replace(state=replace(namespace.state, usages=own))
        return _joining(self._replace(shared=HashTrieMap(totals)), namespace, tuple(totals))

    def written(self, namespace: str, request: Request, prior: Manifest | None = None) -> Written:
        """An exported object is its own `prior`: it takes over what it is said to own."""
        before = self.namespaces[namespace]
        ref = request.ref if isinstance(request, Delete) else ref_of(request.manifest)
        transitions = step(before.state, request, [self.shared[name] for name in before.joined])
        verdict, state = chosen = before.admission.worst(transitions)
        cluster = _with(self, before._replace(state=state))
        if isinstance(verdict, Admitted):
            for name in before.joined:
                usage, context = self.shared[name], self.context
                usage = usage.plus(usage.quota.charge(before.state.get(ref), context), -1)
                usage = usage.plus(usage.quota.charge(state.get(ref), context))
                cluster = cluster._replace(shared=cluster.shared.insert(name, usage))
            if ref.group_kind in (RESOURCE_QUOTA, LIMIT_RANGE):
                cluster = _rejoined(cluster, cluster.namespaces[namespace])
            # The step counts objects alone, and so leaves out what controllers hold.
            if not state.stale and (before.state.stale or ref.group_kind == RESOURCE_QUOTA):
                cluster = cluster.recounted(namespace)
            is_export = ref in before.owned and ref not in before.controllers
            if prior and is_export and has_controller(prior):
                cluster = _adopting(cluster, namespace, prior)
            cluster = _following(cluster, ControllerId(namespace, ref), state.get(ref))
        return Written([verdict, *(t.verdict for t in transitions if t is not chosen)], cluster)

    def recounted(self, name: str) -> SimulatedCluster:
        namespace = self.namespaces[name]
        usages = {
            n: QuotaUsage(q, namespace.counted(q)) for n, (q, _) in namespace.state.usages.items()
        }
        state = replace(namespace.state, usages=usages, stale=False)
        return _with(self, namespace._replace(state=state))

    def with_controllers(
        self, changed: Mapping[ControllerId, Controller | None]
    ) -> SimulatedCluster:
        """Usage follows what these controllers hold. Nothing judges it."""
        by_namespace: dict[str, dict[Ref, Controller | None]] = defaultdict(dict)
        for (name, ref), controller in changed.items():
            by_namespace[name][ref] = controller
        return reduce(lambda cluster, each: _holding(cluster, *each), by_namespace.items(), self)

    def with_copies(self, at: ControllerId, copies: int) -> SimulatedCluster:
        """With so many more of an object and of all that it owns; with 0, without any again."""
        namespace, ref = self.namespaces[at.namespace], at.ref._replace(name=f"{at.ref.name}#old")
        if not (copies and (manifest := namespace.state.get(at.ref))):
            return self if copies else _holding(self, at.namespace, {ref: None})
        idle = Controller(ref, manifest, Rollout(0, 0, 0), PodRevision(None))
        held, owner = (namespace.controllers.get(each, idle) for each in (ref, at.ref))
        made = held.claims
        for stored, each in ((Stored("", manifest), 1), *owner.holdings()):
            made = added(made, stored, each * copies)
        return _holding(self, at.namespace, {ref: idle._replace(claims=made)})

    def enqueued(self, at: ControllerId, controller: Controller) -> SimulatedCluster:
        """With a controller that has new aims, and holds what it held."""
        namespace = self.namespaces[at.namespace]
        namespace = namespace._replace(controllers=namespace.controllers.insert(at.ref, controller))
        return _with(self, namespace, busy=self.busy.insert(at), turns=self.turns + 1)

    def rolled(self, together: Iterable[ControllerId]) -> SimulatedCluster:
        return reduce(lambda c, at: c.enqueued(at, c.controller(at).rolled()), together, self)

    def scaled(self, at: ControllerId, replicas: int) -> SimulatedCluster:
        if replicas == (controller := self.controller(at)).replicas:
            return self
        pace = Rollout.read(controller.owner, self.context.rules, replicas)
        return self.enqueued(at, controller.scaled(pace))


def _holding(
    cluster: SimulatedCluster, name: str, changed: Mapping[Ref, Controller | None]
) -> SimulatedCluster:
    namespace = cluster.namespaces[name]
    controllers, change = namespace.controllers, Counter[Stored]()
    for ref, new in changed.items():
        for each, sign in ((controllers.get(ref), -1), (new, 1)):
            for stored, copies in each.holdings() if each else ():
                change[stored] += sign * copies
        controllers = controllers.insert(ref, new) if new else controllers.discard(ref)
    usages, shared = dict(namespace.state.usages), cluster.shared
    for (quota, key), amount in namespace.admission.total(change.items()).items():
        if quota.namespace:
            usages[quota.name] = usages[quota.name].plus({key: amount})
        else:
            shared = shared.insert(quota.name, shared[quota.name].plus({key: amount}))
    state = replace(namespace.state, usages=usages)
    return _with(cluster, namespace._replace(state=state, controllers=controllers), shared=shared)


def _following(
    cluster: SimulatedCluster, at: ControllerId, owner: Manifest | None
) -> SimulatedCluster:
    namespace = cluster.namespaces[at.namespace]
    old = namespace.controllers.get(at.ref)
    if not (owner and has_controller(owner)):  # what it owned is collected as garbage
        gone = cluster._replace(busy=cluster.busy.discard(at))
        return gone.with_controllers({at: None}) if old else cluster
    replicas = wanted_pods(owner) if at.ref.group_kind in WORKLOADS else 0
    if at.ref.group_kind == DAEMON_SET and cluster.nodes is not None:
        replicas = cluster.nodes
    controller = updated(old, owner, replicas, namespace.state, namespace.injections.get(at.ref))
    return cluster.enqueued(at, controller._replace(turn=cluster.turns))


def _adopting(cluster: SimulatedCluster, name: str, owner: Manifest) -> SimulatedCluster:
    namespace, at = cluster.namespaces[name], ControllerId(name, ref_of(owner))
    adoption = Adoption(owner, namespace.owned, namespace.state)
    state = reduce(NamespaceState.without, adoption.taken, namespace.state)
    namespace = namespace._replace(state=replace(state, usages=namespace.state.usages))
    if seen := adoption.injection:
        namespace = namespace._replace(injections=namespace.injections.insert(at.ref, seen))
    return _with(cluster, namespace).enqueued(at, adoption.controller._replace(turn=cluster.turns))


def _rejoined(cluster: SimulatedCluster, namespace: SimulatedNamespace) -> SimulatedCluster:
    """After a change of anything that admission goes by."""
    namespace = namespace._replace(state=replace(namespace.state, context=cluster.context))
    joined = tuple(cluster.selectors.selecting(cluster.labelled(namespace.name)))
    shared = cluster.shared
    for name in set(joined) ^ set(namespace.joined):
        sign = 1 if name in joined else -1
        shared = shared.insert(name, shared[name].plus(namespace.counted(shared[name].quota), sign))
    return _joining(cluster._replace(shared=shared), namespace, joined)


def _joining(
    cluster: SimulatedCluster, namespace: SimulatedNamespace, joined: tuple[str, ...]
) -> SimulatedCluster:
    quotas = {QuotaId(namespace.name, n): u.quota for n, u in namespace.state.usages.items()}
    quotas |= {QuotaId("", name): cluster.shared[name].quota for name in joined}
    admission = Admission(namespace.state, quotas, namespace.admission.varies)
    return _with(cluster, namespace._replace(joined=joined, admission=admission))


def _with(cluster: SimulatedCluster, new: SimulatedNamespace, **more: Any) -> SimulatedCluster:
    return cluster._replace(namespaces=cluster.namespaces.insert(new.name, new), **more)
