"""Finding out, once for each run, what a cluster is and what it can do."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from ...clusters.cluster import Cluster
from ...config.settings import Settings
from ...errors import ApiError
from ...kube.client import Client
from ...kube.discovery import Discovery
from ...kube.waiting import Wait
from ...labels import RUN
from ...model.context import Context
from ...model.kinds import RESOURCE_QUOTA, SERVICE_ACCOUNT
from ...model.manifest import GroupKind, Manifest, dig, group_kind_of, name_of
from ...model.quota import Quota
from .canary import COULD_RUN, Canary
from .capabilities import capabilities_of, probe_cluster_quota, stand_ins_of
from .default_objects import await_default_objects, await_user_ids, foreign, templates_in
from .gates import probe_rules
from .limited import probe_limited_resources
from .permissions import Right, may
from .target import Target

_CLUSTER_VERSION = GroupKind("config.openshift.io", "ClusterVersion")
# How long a user's cluster must have added nothing to a new namespace before we probe in it.
_QUIET = 1.0


def probe(
    client: Client,
    cluster: Cluster,
    discovery: Discovery,
    anchor: Manifest,
    settings: Settings,
    needs: Collection[str],
    unavailable: Mapping[str, str],
    missing_rights: tuple[Right, ...],
) -> Target:
    """`anchor` is the namespace or the Lease that the run has just made for itself.

    `needs` are the capabilities that tests ask for; `unavailable` says why a stand-in is not.
    """
    # Timestamps are rounded down to the second. Erring late makes "delete now" be in the past.
    created = datetime.fromisoformat(anchor["metadata"]["creationTimestamp"]) + timedelta(seconds=2)
    offset = created - datetime.now(UTC)
    home, run_id = settings.namespace or name_of(anchor), anchor["metadata"]["labels"][RUN]
    if cluster.ours:
        await_default_objects(client, home, 120, quiet=0.1)
    elif not settings.namespace:
        await_default_objects(client, home, settings.timeout, _QUIET)
    rules = probe_rules(client, discovery, home, run_id)

    stand_ins = stand_ins_of(client, cluster, discovery)
    lacks = capabilities_of(client, cluster, rules, stand_ins, settings)
    # On OpenShift both halves must work, so there a missing one is a failure and not a skip.
    trusted = "cluster-quota" in stand_ins or not lacks["applied-cluster-quota"]
    if "cluster-quota" in needs and not lacks["cluster-quota"] and not trusted:
        lacks |= probe_cluster_quota(client, anchor, settings.timeout)

    if not (lacks["security-context-constraints"] or settings.namespace):
        await_user_ids(client, home, Wait(client.transport, settings.timeout))
    canary = Canary(client, home, run_id, settings, bare=cluster.ours)
    holds = canary.holds()
    if holds == frozenset():
        lacks["status-writes"] = COULD_RUN
    else:
        lacks["status-writes"] = "" if cluster.ours else canary.why_no_status_writes()
    if lacks["status-writes"] not in ("", COULD_RUN):  # a virtual cluster, whose host has nodes
        stand_ins -= {"node"}
    templates = templates_in(client, home)  # with any that have come meanwhile
    classes = tuple(canary.classes())
    has_default = any(each.get("globalDefault") for each in classes)
    lacks["classless-pods"] = "it has a default PriorityClass" if has_default else ""
    return Target(
        run_id=run_id,
        cluster=cluster,
        version=discovery.version,
        openshift_version=_openshift_version(client),
        rules=rules,
        kinds=client.kinds,
        capabilities=lacks | dict(unavailable),
        stand_ins=stand_ins,
        webhooks=canary.webhooks(),
        policies=canary.policies,
        pod_holds=holds,
        limited=probe_limited_resources(client, [home], canary.policies.complying),
        classes=classes,
        home=home,
        single_namespace=bool(settings.namespace),
        service_accounts=len(foreign(client.list(SERVICE_ACCOUNT, home, metadata=True))),
        templates=templates,
        unlistable=_unlistable(client, home, templates, Context(rules, client.kinds)),
        missing_rights=missing_rights,
        clock_offset=offset,
    )


def _unlistable(
    client: Client, namespace: str, templates: Iterable[Manifest], context: Context
) -> tuple[GroupKind, ...]:
    quotas = (Quota.read(t, context) for t in templates if group_kind_of(t) == RESOURCE_QUOTA)
    return tuple(
        kind
        for kind in sorted({kind for quota in quotas for kind in quota.kinds})
        if not may(client, Right("list", kind.group, client.kinds[kind].plural), namespace)
    )


def _openshift_version(client: Client) -> str:
    if _CLUSTER_VERSION not in client.kinds:
        return ""
    with suppress(ApiError):
        if version := dig(client.get(_CLUSTER_VERSION, "version"), "status", "desired", "version"):
            return str(version)
    return "of unknown version"
