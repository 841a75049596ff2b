"""The cluster under test, and what is known about it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta

from ...clusters.cluster import Cluster
from ...errors import Lacking
from ...model.kinds import Kinds
from ...model.limited import LimitedResources
from ...model.manifest import GroupKind, Manifest, ref_of
from ...model.rules import Rules
from ...text import printable
from ..scheduling import GATE, SCHEDULER_NAME
from .permissions import Right, listed
from .policies import PodPolicies
from .webhooks import PodWebhooks


@dataclass(frozen=True)
class Target:
    run_id: str
    cluster: Cluster
    version: str
    openshift_version: str
    """Empty on anything but OpenShift."""
    rules: Rules
    kinds: Kinds
    capabilities: Mapping[str, str]
    """Each capability with the reason why the cluster lacks it, or nothing if it has it."""
    stand_ins: frozenset[str]
    """The capabilities that a stand-in of ours provides."""
    webhooks: PodWebhooks
    policies: PodPolicies
    pod_holds: frozenset[str] | None
    """What keeps a plain pod of ours from being scheduled after admission, if one is admitted."""
    limited: LimitedResources | None
    classes: tuple[Manifest, ...]
    """Its priority, runtime, storage and device classes; only the defaults, if we may list none."""
    home: str
    """The namespace in which the run probes the cluster."""
    single_namespace: bool
    """Whether `home` is the user's, and every test has to run in it."""
    service_accounts: int
    """How many the cluster had put into `home` when the run began."""
    templates: tuple[Manifest, ...]
    """The quotas and LimitRanges in `home`. They are the platform's, and more may come."""
    unlistable: tuple[GroupKind, ...]
    """The kinds which those quotas count, and which these credentials may not list."""
    missing_rights: tuple[Right, ...]
    """Those of the shipped roles that these credentials lack."""
    clock_offset: timedelta
    """How far the cluster's clock is ahead of ours."""

    def has(self, capability: str) -> bool:
        return not self.capabilities[capability]

    def require(self, capability: str) -> None:
        if why := self.capabilities[capability]:
            raise Lacking(why, capability)

    def findings(self) -> Iterator[tuple[str, str]]:
        """What sets this cluster apart from a bare one, each under a topic."""
        if self.single_namespace:
            yield "namespace", f"every test runs in the namespace {self.home}"
        if self.missing_rights:
            yield "rights", f"these credentials may not {listed(self.missing_rights)}"
        if self.templates:
            where = f"{self.home} has" if self.single_namespace else "a new namespace gets"
            yield "templates", f"{where} {', '.join(str(ref_of(each)) for each in self.templates)}"
        if self.unlistable:
            kinds = ", ".join(self.kinds[kind].resource for kind in self.unlistable)
            yield "rights", f"the platform's counts of {kinds} go unchecked: we may not list them"
        names = " and ".join(self.policies.names)
        if self.policies.demands:
            yield "policies", f"pods need {', '.join(self.policies.demands)} to get past {names}"
        if self.policies.unmet:
            yield "policies", f"{names} refuses every pod of ours: {self.policies.unmet}"
        if self.webhooks.change_pods:
            yield "webhooks", f"this cluster's webhooks change pods: they {self.webhooks.changes}"
        if self.limited:
            yield "limited", f"the API server wants a covering quota for {self.limited}"
        if self.pod_holds is not None and (lost := {SCHEDULER_NAME, GATE} - self.pod_holds):
            taken = f"admission takes the {' and the '.join(sorted(lost))} off our pods"
            if self.pod_holds:
                yield "scheduling", f"{taken}; the {min(self.pod_holds)} keeps them from running"
            else:
                yield "scheduling", f"{taken}, so they may run; no privileged one is stored"
        if not self.has("status-writes"):
            yield "statuses", self.capabilities["status-writes"]

    @property
    def description(self) -> str:
        where = {
            "embedded": "the embedded control plane",
            "kind": "kind",
            "context": f"context {self.cluster.connection.context}",
        }[self.cluster.provider]
        openshift = f"OpenShift {self.openshift_version}, " if self.openshift_version else ""
        emulating = f" emulating {self.rules.emulated}" if self.rules.emulated else ""
        return f"{where}, {openshift}Kubernetes {self.version}{emulating}"

    def header(self) -> list[str]:
        lines = [f"quota target: {self.description}, run {self.run_id}"]
        if self.stand_ins:
            lines.append(f"quota stand-ins: {', '.join(sorted(self.stand_ins))}")
        lines += [f"quota note: {printable(finding)}" for _, finding in self.findings()]
        if doubt := self.rules.caveat:
            lines.append(f"quota warning: {doubt}")
        return lines
