"""ClusterResourceQuota controllers that are wrong in one way each."""

from dataclasses import replace

from pytest_quota.model.manifest import merged
from pytest_quota.standins.cluster_quota import ClusterQuotaController

from .mutant import kind

cluster = kind("cluster quota")
SUITE = "cluster_quota_totals"


@cluster(SUITE, r"total is not the sum.*secrets +5 +6\s")
def cluster_total_wrong_for_one_revision(rig):
    class Blinking(ClusterQuotaController):
        blinked = False

        def publish(self, tally):
            if tally.total.get("secrets") == 5 and not self.blinked:
                self.blinked = True
                wrong = tally.total | {"secrets": tally.total["secrets"] + 1}
                super().publish(replace(tally, total=wrong))
            super().publish(tally)

    rig.serve_cluster_quotas(Blinking)


@cluster(SUITE, r" in quota-\S+ +used\W+secrets +- +0\s")
def cluster_quota_keeps_a_deleted_namespace(rig):
    """Bug 1401073: its entry lingers, at zero."""

    class Remembering(ClusterQuotaController):
        def _on_namespace(self, change, namespace):
            super()._on_namespace("MODIFIED", namespace)

    rig.serve_cluster_quotas(Remembering)


@cluster(SUITE, r"total +used\W+(secrets +9 +18|pods +1 +2)\s")
def cluster_total_consistent_but_wrong(rig):
    class Doubling(ClusterQuotaController):
        def admit(self, request):
            return super().admit(request) or super().admit(request)

    rig.serve_cluster_quotas(Doubling)


@cluster(SUITE, r" in quota-\S+ +used\W+pods +- +0\s")
def cluster_selector_ignores_annotations(rig):
    """But only beside labels."""

    class Careless(ClusterQuotaController):
        def _on_quota(self, change, quota):
            if quota["spec"]["selector"].get("labels"):
                quota = merged(quota, {"spec": {"selector": {"annotations": None}}})
            super()._on_quota(change, quota)

    rig.serve_cluster_quotas(Careless)
