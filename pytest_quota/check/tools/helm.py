"""`helm install` and `helm upgrade`: the release's Secret, hooks, and the objects between them.

As with `--wait`, the later hooks come once the workloads are ready, which is the worst time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...model.kinds import SECRET
from ...model.manifest import annotation, name_of, ref_of
from ...model.workloads import owner_of
from ...simulation.cluster import SimulatedCluster
from ...simulation.parts import stub
from ..inputs.helm import SECRET_PREFIX, revisions
from ..stages import Intent, Stage, Tool, ToolWrite, Writes, listed, number

HOOK = "helm.sh/hook"
WEIGHT = "helm.sh/hook-weight"
DELETE_POLICY = "helm.sh/hook-delete-policy"

_KINDS = (
    "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget "
    "ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim "
    "CustomResourceDefinition ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet "
    "Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job "
    "CronJob IngressClass Ingress APIService"
)
_RANKS = {kind: rank for rank, kind in enumerate(_KINDS.split())}


def events(action: ToolWrite) -> list[str]:
    return [each.lower() for each in listed(action, HOOK)]


def by_kind(action: ToolWrite) -> tuple[int, str]:
    kind = action.manifest["kind"]
    return _RANKS.get(kind, len(_RANKS)), kind


@dataclass(frozen=True)
class Helm(Tool):
    name: str | None = None
    """None if this is Helm's output, and no release is named."""
    namespace: str = ""
    upgrade: bool = False
    history_max: int = 0

    def history(self, cluster: SimulatedCluster, upgrades: int, most: int) -> Sequence[Stage]:
        kept = self._kept(cluster)
        more = range(min(upgrades, max(self.history_max, 2) - len(kept)) if self.name else 0)
        secrets = [self._secret(Intent.CREATE, max(kept, default=0) + 1 + n) for n in more]
        return [*super().history(cluster, upgrades, most), Stage(secrets, stops_at_refusal=True)]

    def is_hook(self, action: ToolWrite) -> bool:
        return bool(events(action))

    def stages(self, cluster: SimulatedCluster, again: Writes | None = None) -> Iterator[Stage]:
        is_upgrade = self.upgrade or again is not None
        event = "upgrade" if is_upgrade else "install"
        # Helm deletes the oldest revisions, but never the deployed one, and stores the new one at
        # once. Quota has not yet released the old ones by then, so here the new one comes first.
        if self.name:
            kept = self._kept(cluster)
            old = [self._secret(Intent.DELETE, n) for n in kept[: 1 - max(self.history_max, 2)]]
            new = self._secret(Intent.CREATE, max(kept, default=0) + 1)
            yield Stage([new, *old], stops_at_refusal=True)
        yield from self._hooks(f"pre-{event}")
        sent, dropped = (self.actions, self._dropped(cluster)) if again is None else (again, ())
        objects = sorted((each for each in sent if not events(each)), key=by_kind)
        yield Stage([*objects, *dropped], waits=True, stops_at_refusal=is_upgrade)
        yield from self._hooks(f"post-{event}")

    def _kept(self, cluster: SimulatedCluster) -> list[int]:
        namespace = cluster.namespaces.get(self.namespace)
        return revisions(self.name or "", namespace.state.all_of(SECRET) if namespace else ())

    def _secret(self, intent: Intent, revision: int) -> ToolWrite:
        secret = stub("v1", "Secret", f"{SECRET_PREFIX}{self.name}.v{revision}")
        return ToolWrite(intent, self.namespace, secret, release=self.name or "")

    def _hooks(self, event: str) -> Iterator[Stage]:
        """One at a time. Those that succeed are deleted only once the last has."""
        hooks = sorted((each for each in self.actions if event in events(each)), key=by_kind)
        hooks.sort(key=lambda each: (number(each, WEIGHT) or 0, name_of(each.manifest)))
        succeeded: list[ToolWrite] = []
        for hook in hooks:
            policies = {each.lower() for each in listed(hook, DELETE_POLICY)}
            delete = [hook.to(Intent.DELETE)]
            if "before-hook-creation" in policies or not policies:
                yield Stage(delete)
            failed = [*succeeded, *(delete if "hook-failed" in policies else ())]
            actions = [hook, hook.to(Intent.FINISH)]
            yield Stage(actions, f"as a {event} hook", waits=True, on_failure=failed)
            succeeded += delete if "hook-succeeded" in policies else ()
        yield Stage(succeeded)

    def _dropped(self, cluster: SimulatedCluster) -> Iterator[ToolWrite]:
        """What the chart no longer has is deleted last, so its room serves only controllers."""
        if not (self.upgrade and self.name):
            return
        kept = {each.at for each in self.actions}
        for name in sorted({self.namespace, *(each.namespace for each in self.actions)} - {""}):
            for each in cluster.namespaces[name].state if name in cluster.namespaces else ():
                keys = ("meta.helm.sh/release-name", "meta.helm.sh/release-namespace")
                is_own = [annotation(each, key) for key in keys] == [self.name, self.namespace]
                stays = owner_of(each) or annotation(each, "helm.sh/resource-policy") == "keep"
                if is_own and not stays and (name, ref_of(each)) not in kept:
                    yield ToolWrite(Intent.DELETE, name, each)
