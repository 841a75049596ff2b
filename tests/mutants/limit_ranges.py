"""Mutants whose LimitRanges default, bound or validate wrongly."""

from kubernetes.utils.quantity import parse_quantity

from pytest_quota.model.manifest import dig, merged
from pytest_quota.standins.cluster_quota_usage import figure

from .mutant import admits, kind, refuses

defaults, bound = kind("wrong defaults"), kind("a bound off by one")
ignored, validation = kind("a field ignored"), kind("validation")
SUITE = "limit_range_admission"


def misread_items(rig, type, mistake):
    """Items of this type act as if they had the patch `mistake(item)`."""

    def items(spec):
        return {
            "limits": [merged(i, mistake(i)) if i["type"] == type else i for i in spec["limits"]]
        }

    rig.misread("limitranges", items)


def moved(field, resource, by):
    def mistake(item):
        if not (value := dig(item, field, resource)):
            return {}
        return {field: {resource: figure(parse_quantity(value) + parse_quantity(by))}}

    return mistake


@defaults(SUITE, r"requests\[cpu\] +100m +500m")
def default_request_taken_from_the_limit(rig):
    misread_items(rig, "Container", lambda item: {"defaultRequest": None})


@defaults(SUITE, r"init-0 limits\[cpu\] +500m +\D")
def init_containers_get_no_defaults(rig):
    def strip(pod, request):
        for each in pod["spec"].get("initContainers", ()):
            if "for init container" in str(pod["metadata"].get("annotations")):
                each["resources"] = {}

    rig.mutate("pods", "CREATE", strip)


@bound(SUITE, admits("minimum memory usage per Container"))
def container_min_one_byte_low(rig):
    misread_items(rig, "Container", moved("min", "memory", "-1"))


@bound(SUITE, refuses("maximum cpu usage per Pod"))
def pod_max_is_exclusive(rig):
    misread_items(rig, "Pod", moved("max", "cpu", "-1m"))


@ignored(SUITE, admits("ratio per Pod"))
def pod_ratio_ignored(rig):
    misread_items(rig, "Pod", lambda item: {"maxLimitRequestRatio": None})


@ignored(SUITE, admits("minimum storage"))
def claim_min_ignored(rig):
    misread_items(rig, "PersistentVolumeClaim", lambda item: {"min": None})


@validation("limit_range_validation", admits(r"limits\[1\].type"))
def duplicate_type_accepted(rig):
    rig.misread(
        "limitranges", lambda spec: {"limits": [*{i["type"]: i for i in spec["limits"]}.values()]}
    )
