"""The one table of defects in Kubernetes and OpenShift themselves."""

from enum import Enum
from typing import NamedTuple

from .release import Span

_ISSUE = "https://github.com/kubernetes/kubernetes/issues/"
_PULL = "https://github.com/kubernetes/kubernetes/pull/"
# Where nobody has reported a defect, the link leads to the code that has it.
_SOURCE = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/"


class DefectReport(NamedTuple):
    link: str
    symptom: str
    releases: Span = Span()
    intermittent: bool = False


class Defect(Enum):
    FAILED_CREATE_CHARGED = DefectReport(
        _ISSUE + "119593", "a create that fails with AlreadyExists stays charged until a recount"
    )
    DUPLICATE_FORBIDDEN = DefectReport(
        _ISSUE + "106842", "creating an existing object at a full quota gives 403, not 409"
    )
    UNLISTABLE_KIND_STOPS_QUOTA = DefectReport(
        _ISSUE + "133737", "one kind that cannot be listed stops the recount of every quota"
    )
    POD_HUGEPAGES_ESCAPE_RANGE = DefectReport(
        _ISSUE + "141247", "a LimitRange's Pod item ignores pod-level hugepages", Span(first=33)
    )
    HUGE_LIMIT_WRAPS = DefectReport(
        _PULL + "141348",
        "a value past 64 bits wraps around and passes a LimitRange's max",
        Span(last=37),
    )
    HUGE_INTEGER_REFUSED = DefectReport(
        _PULL + "141349",
        "a limit of 9Pi on a storage class is refused as not being an integer",
        Span(last=37),
    )
    LARGEST_SUFFIX_LOST = DefectReport(
        _ISSUE + "141249", "a limit of 1000E is stored as 1", Span(last=37)
    )
    RANGE_BLOCKS_CLAIM_EDIT = DefectReport(
        _PULL + "142170",
        "a later LimitRange refuses edits that leave a claim's size alone",
        Span(last=37),
    )
    STUCK_POD_HOLDS_QUOTA = DefectReport(
        _ISSUE + "113292",
        "a pod stuck terminating is charged for twice its grace period, and then until a recount",
    )
    NEW_KIND_STATUS_UNKNOWN = DefectReport(
        _ISSUE + "129757",
        "a quota on a new custom resource refuses it with 'status unknown' until a recount",
    )
    NODE_PORTS_NOT_RELEASED = DefectReport(
        _SOURCE + "pkg/quota/v1/install/update_filter.go",
        "node ports removed from a Service stay charged until a recount",
    )
    SELECTOR_EDIT_NOT_RECOUNTED = DefectReport(
        _SOURCE + "pkg/controller/resourcequota/resource_quota_controller.go",
        "usage ignores an edit of scopeSelector until a recount",
    )
    EXACT_RATIO_REFUSED = DefectReport(
        _PULL + "13800",
        "floating point refuses some ratios exactly at maxLimitRequestRatio",
        Span(last=37),
    )
    DEADLINE_MOVE_UNCHECKED = DefectReport(
        _ISSUE + "124436",
        "adding a deadline moves a pod between scopes unchecked, and uncounted until a recount",
        Span(last=32),
    )
    PRIORITY_SCOPE_MISCOUNTED = DefectReport(
        _ISSUE + "117676", "a recount finds no pod for `scopes: [PriorityClass]`", Span(last=25)
    )
    OVERHEAD_NOT_CHARGED = DefectReport(
        _ISSUE + "99577", "pod overhead is not charged", Span(last=20)
    )
    RESIZE_NOT_RELEASED = DefectReport(
        _ISSUE + "127132", "a pod resized down stays charged until a recount", Span(last=31)
    )
    RESIZE_ADDS_ANY_RESOURCE = DefectReport(
        _PULL + "135084",
        "a resize may add any resource to a container that has no requests, or no limits",
        Span(32, 34),
    )
    CREATE_DELETE_RACE = DefectReport(
        _ISSUE + "123434",
        "creates that race deletes leave usage wrong until a recount, and can pass the limit",
        intermittent=True,
    )
    REFUSAL_CHARGED_ON_RETRY = DefectReport(
        _SOURCE + "staging/src/k8s.io/apiserver/pkg/admission/plugin/resourcequota/controller.go",
        "after a conflict, admission charges a write that it has already refused",
        intermittent=True,
    )
    REFUSAL_OVERWRITTEN = DefectReport(
        _ISSUE + "141904",
        "an object that one quota refused is stored when the charge to another meets a conflict",
        intermittent=True,
    )
    REFUSED_CREATE_CHARGED = DefectReport(
        _ISSUE + "133274",
        "under two quotas, a create refused after a conflict on one stays charged to the other",
        intermittent=True,
    )
    STATEFUL_SET_SCALE_DOWN_STUCK = DefectReport(
        _ISSUE + "140858",
        "a Parallel StatefulSet that lacks a pod at a full quota never scales down",
        Span(last=37),
    )
    RESIZE_ESCAPES_CLUSTER_QUOTA = DefectReport(
        "https://github.com/openshift/apiserver-library-go/blob/master/pkg/admission/quota/"
        "clusterresourcequota/admission.go",
        "a ClusterResourceQuota neither limits a pod's resize nor counts it until a recount",
    )
    DEPLOYMENT_CONFIG_STALLS = DefectReport(
        "https://bugzilla.redhat.com/show_bug.cgi?id=1415196",
        "a DeploymentConfig waits for its surge at a full quota and never scales down",
    )

    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")
