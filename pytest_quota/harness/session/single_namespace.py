"""`--quota-namespace`: the user's namespace, lent to one test after another."""

from collections.abc import Callable, Mapping, Sequence

from ...config.settings import Settings
from ...errors import ClusterError, ClusterLost, Lacking
from ...kube.client import Client
from ...labels import RUN, SENTINEL
from ...manifests import manifest
from ...model.kinds import POD, REPLICA_SET, REPLICATION_CONTROLLER, SERVICE, VOLUME_CLAIM
from ...model.manifest import GroupKind, Manifest, dig, items, merged, name_of, ref_of
from ..probe.capabilities import beyond
from ..probe.default_objects import TEMPLATE_KINDS
from ..probe.target import Target
from .anchor import run_of
from .cleanup import remove, sweep_kinds
from .neighbours import OVERRIDE, NeighbourWatch, named

# What controllers make for a workload and for a Service. All of it inherits our label.
_OF_WORKLOADS = (POD, REPLICA_SET, REPLICATION_CONTROLLER, VOLUME_CLAIM)
_OF_SERVICES = (GroupKind("", "Endpoints"), GroupKind("discovery.k8s.io", "EndpointSlice"))


class SingleNamespace:
    def __init__(
        self,
        client: Client,
        target: Target,
        settings: Settings,
        may: Callable[[str, GroupKind], bool],
        catch_up: Callable[[], None],
    ) -> None:
        """`catch_up` returns once admission has seen every change so far."""
        self._client, self._target, self._may, self._catch_up = client, target, may, catch_up
        self._name = target.home
        self._lent = False
        self._others: dict[GroupKind, set[str]] = {}
        """For each kind that the test has written, the names of the objects that are not ours."""
        self._dependents: set[GroupKind] = set()
        allowed = settings.allow_running_pods
        self._watch = None if allowed else NeighbourWatch(client, self._name, self._give_way)

    def take(self) -> Manifest:
        if self._lent:
            return self.create()
        self._catch_up()  # or the last test's quotas and LimitRanges might still be enforced
        self._lent = True
        return manifest("v1", "Namespace", self._name)

    def create(self, metadata: Mapping[str, object] | None = None) -> Manifest:
        raise Lacking(self._target.capabilities["new-namespaces"], "new-namespaces")

    def ready(self, namespace: Manifest) -> Manifest:
        return namespace

    def await_default_objects(self, namespace: str, kind: GroupKind) -> None:
        """The namespace has long had them."""

    def admit(self, written: Manifest) -> Manifest:
        """Let a test write only what we can remove again, and what touches no object of others."""
        kind = self._target.kinds.of(written)
        if not kind.namespaced:
            raise Lacking(beyond(self._name, f"create {kind.plural}"))
        if kind.group_kind not in self._others:
            self._others[kind.group_kind] = self._names_taken(kind.group_kind)
        if name_of(written) in self._others[kind.group_kind]:
            raise Lacking(f"the namespace {self._name} already has a {ref_of(written)}")
        if kind.group_kind == SERVICE:
            self._dependents.update(_OF_SERVICES)
        if dig(written, "spec", "template") or dig(written, "spec", "jobTemplate"):
            self._dependents.update(_OF_WORKLOADS)
        return _passing_on({RUN: self._target.run_id}, written)

    def release(self, namespace: Manifest, *, busy: bool, failed: bool) -> None:
        kinds, selector = {*self._others, *self._dependents}, f"{RUN}={self._target.run_id}"
        try:
            remove(self._client, kinds, self._name, f"{selector},!{SENTINEL}")
        except ClusterError as error:
            raise ClusterLost(f"cannot clear {self._name} for the next test: {error}") from None
        self._others, self._dependents, self._lent = {}, set(), False

    def close(self) -> None:
        """The run's sweep removes the rest."""
        if self._watch:
            self._watch.close()

    def _give_way(self, neighbours: Sequence[Manifest]) -> None:
        """Stop the test's requests first, so that it can put back nothing that we take away."""
        self._client.transport.gone = ClusterLost(
            f"{named(neighbours)} came to the namespace {self._name} during the run, so the run "
            "takes its quotas and LimitRanges away and stops. A pod that was created in that "
            f"moment may have a test's defaults: create it again. {OVERRIDE}"
        )
        # If this fails, the run's sweep tries again, and says what is left.
        connection, run_id = self._target.cluster.connection, self._target.run_id
        sweep_kinds(connection, self._client.kinds, run_id, self._name, TEMPLATE_KINDS)

    def _names_taken(self, kind: GroupKind) -> set[str]:
        for verb in ("list", "delete"):
            if not self._may(verb, kind):
                right = f"{verb} {self._target.kinds[kind].resource}"
                raise Lacking(f"these credentials may not {right}, so could not clean up")
        found = self._client.list(kind, self._name, metadata=True)
        return {name_of(each) for each in found if run_of(each) != self._target.run_id}


def _passing_on(labels: Mapping[str, str], owner: Manifest) -> Manifest:
    """A workload whose dependents get these labels, and which can adopt no pod that lacks them."""
    spec, labelled = owner.get("spec") or {}, {"metadata": {"labels": labels}}
    patch: Manifest = {}
    if job := spec.get("jobTemplate"):
        patch["jobTemplate"] = merged(_passing_on(labels, job), labelled)
    if spec.get("template"):
        patch["template"] = labelled
        if selector := spec.get("selector"):
            plain = selector.keys().isdisjoint({"matchLabels", "matchExpressions"})
            patch["selector"] = labels if plain else {"matchLabels": labels}
    if claims := items(spec, "volumeClaimTemplates"):
        patch["volumeClaimTemplates"] = [merged(each, labelled) for each in claims]
    return merged(owner, {"spec": patch}) if patch else owner
