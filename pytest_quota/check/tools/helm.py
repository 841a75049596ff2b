"""`helm install` and `helm upgrade`: the release's Secret, hooks, and the objects between them.

As with `--wait`, the later hooks come once the workloads are ready, which is the worst time.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...model.kinds import SECRET
from ...model.manifest import Manifest, annotation, name_of, ref_of
from ...model.workloads import owner_of
from ...simulation.cluster import SimulatedCluster
from ...simulation.parts import stub
from .stages import Intent, Stage, ToolWrite, listed, number

HOOK = "helm.sh/hook"
WEIGHT = "helm.sh/hook-weight"
DELETE_POLICY = "helm.sh/hook-delete-policy"
KEPT_REVISIONS = 10
"""The default of `--history-max`."""

_KINDS = (
    "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget "
    "ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim "
    "CustomResourceDefinition ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet "
    "Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job "
    "CronJob IngressClass Ingress APIService"
)
_RANKS = {kind: rank for rank, kind in enumerate(_KINDS.split())}


def by_kind(action: ToolWrite) -> tuple[int, str]:
    kind = action.manifest["kind"]
    return _RANKS.get(kind, len(_RANKS)), kind


def revisions(release: str, secrets: Iterable[Manifest]) -> list[int]:
    """Those that these Secrets store, oldest first."""
    prefix = _secret_name(release, "")
    found = (name.removeprefix(prefix) for name in map(name_of, secrets) if name.startswith(prefix))
    return sorted(int(each) for each in found if each.isdecimal() and len(each) < 10)


class Helm(NamedTuple):
    actions: Sequence[ToolWrite]
    name: str | None
    """None if only hooks tell that this is Helm's output."""
    namespace: str
    upgrade: bool

    def stages(self, cluster: SimulatedCluster) -> Sequence[Stage]:
        event = "upgrade" if self.upgrade else "install"
        objects = sorted((each for each in self.actions if not listed(each, HOOK)), key=by_kind)
        return [
            *self.history(cluster),
            *self._hooks(f"pre-{event}"),
            Stage([*objects, *self._dropped(cluster)], waits=True, stops_at_refusal=self.upgrade),
            *self._hooks(f"post-{event}"),
        ]

    def next_stages(self, cluster: SimulatedCluster) -> Sequence[Stage]:
        return [*self.history(cluster), *self._hooks("pre-upgrade"), *self._hooks("post-upgrade")]

    def history(self, cluster: SimulatedCluster) -> Sequence[Stage]:
        """Helm deletes the oldest revision and stores the new one at once.

        Quota has not yet released the first by then, so here the new one comes first.
        """
        if self.name is None:
            return ()
        namespace = cluster.namespaces.get(self.namespace)
        kept = revisions(self.name, namespace.state.all_of(SECRET) if namespace else ())
        actions = [self._secret(Intent.DELETE, each) for each in kept[: 1 - KEPT_REVISIONS]]
        return [
            Stage(
                [self._secret(Intent.CREATE, max(kept, default=0) + 1), *actions],
                stops_at_refusal=True,
            )
        ]

    def _secret(self, intent: Intent, revision: int) -> ToolWrite:
        secret = stub("v1", "Secret", _secret_name(self.name, revision))
        return ToolWrite(intent, self.namespace, secret, release=self.name or "")

    def _hooks(self, event: str) -> Iterator[Stage]:
        """One at a time. Those that succeed are deleted only once the last has."""
        hooks = sorted((each for each in self.actions if event in listed(each, HOOK)), key=by_kind)
        hooks.sort(key=lambda each: (number(each, WEIGHT) or 0, name_of(each.manifest)))
        succeeded: list[ToolWrite] = []
        for hook in hooks:
            policies = listed(hook, DELETE_POLICY) or ["before-hook-creation"]
            delete = [hook.to(Intent.DELETE)]
            if "before-hook-creation" in policies:
                yield Stage(delete)
            failed = [*succeeded, *(delete if "hook-failed" in policies else ())]
            actions = [hook, hook.to(Intent.FINISH)]
            yield Stage(actions, f"as a {event} hook", waits=True, on_failure=failed)
            succeeded += delete if "hook-succeeded" in policies else ()
        if succeeded:
            yield Stage(succeeded)

    def _dropped(self, cluster: SimulatedCluster) -> Iterator[ToolWrite]:
        """What the chart no longer has is deleted last, so its room serves only controllers."""
        if not (self.upgrade and self.name):
            return
        kept = {each.at for each in self.actions}
        for name in sorted({self.namespace, *(each.namespace for each in self.actions)} - {""}):
            for each in cluster.namespaces[name].state if name in cluster.namespaces else ():
                release = [
                    annotation(each, f"meta.helm.sh/release-{key}") for key in ("name", "namespace")
                ]
                stays = owner_of(each) or annotation(each, "helm.sh/resource-policy") == "keep"
                if (
                    release == [self.name, self.namespace]
                    and not stays
                    and (name, ref_of(each)) not in kept
                ):
                    yield ToolWrite(Intent.DELETE, name, each)


def _secret_name(release: object, revision: object) -> str:
    return f"sh.helm.release.v1.{release}.v{revision}"
