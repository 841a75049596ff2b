"""Every option, once, for pytest and for the commands that take the same ones."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

PROFILES = ("core", "limit-range", "rollout", "extended", "openshift")
OF_KUBECTL = ("kube_context", "kubeconfig")
"""The options that have no prefix, and that other plugins may define too."""
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_WORD = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_KEY = rf"({_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_WORD}"


def seconds(text: str) -> float:
    try:
        if 0 < float(text) <= 86400:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number of seconds above 0 and up to 86400")


def one_of(*choices: str) -> Callable[[str], str]:
    def choose(text: str) -> str:
        if text not in choices:
            raise ArgumentTypeError(f"{text!r} is not one of {', '.join(choices)}")
        return text

    return choose


def mirror(text: str) -> str:
    if "@" in text:
        raise ArgumentTypeError("a password would show in logs: put it into ~/.netrc, not the URL")
    if not text.startswith(("https://", "http://")):
        raise ArgumentTypeError(f"{text!r} is not an https:// or http:// URL")
    return text.rstrip("/")


def servers(text: str) -> int:
    return int(one_of("1", "2", "3")(text))


def namespace_name(text: str) -> str:
    if not re.fullmatch(_DNS_LABEL, text):
        raise ArgumentTypeError(f"{text!r} is not the name of a namespace")
    return text


def annotation(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and re.fullmatch(_KEY, key, re.ASCII)):
        raise ArgumentTypeError(f"{text!r} is not KEY=VALUE, with a key such as example.com/team")
    if key.startswith("pytest-quota.io/"):
        raise ArgumentTypeError(f"{key} is one of the keys that a run sets itself")
    return key, value


def label(text: str) -> tuple[str, str]:
    key, value = annotation(text)
    if value and not re.fullmatch(_WORD, value, re.ASCII):
        raise ArgumentTypeError(
            f"{value!r} is not a label's value: up to 63 letters and digits, with -, _ or . between"
        )
    return key, value


class Option(NamedTuple):
    name: str
    """The field of `Settings`. The flag is `--quota-NAME` and the ini key `quota_NAME`."""
    metavar: str
    help: str
    parse: Callable[[str], Any] = str
    action: Literal["store", "store_true", "append"] = "store"

    @property
    def key(self) -> str:
        return self.name if self.name in OF_KUBECTL else f"quota_{self.name}"

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")

    @property
    def arguments(self) -> dict[str, Any]:
        """For argparse. None stands for "not given", so that the ini file can speak."""
        common = {"dest": self.key, "action": self.action, "default": None, "help": self.help}
        valued = {"metavar": self.metavar, "type": self.parse}
        return common if self.action == "store_true" else common | valued


def _switch(name: str, help: str) -> Option:
    return Option(name, "", help, action="store_true")


KUBE_CONTEXT = Option("kube_context", "NAME", "use this context of the usual kubeconfig")
KUBECONFIG = Option("kubeconfig", "FILE", "take the context from this kubeconfig", Path)
KUBE_VERSION = Option(
    "kube_version", "VERSION", "the embedded release, such as 1.32 (default: 1.34.3)"
)
MIRROR = Option("mirror", "URL", "download the official builds from this mirror", mirror)
EMBEDDED_OPTIONS = (
    KUBE_VERSION,
    Option("binaries", "DIR", "take etcd and the Kubernetes programs from this folder", Path),
    MIRROR,
    Option("api_servers", "N", "start this many API servers (default: 1)", servers),
)
NAMESPACE_METADATA = (
    Option("namespace_label", "KEY=VALUE", "label each new namespace", label, "append"),
    Option("namespace_annotation", "KEY=VALUE", "annotate each one", annotation, "append"),
)
SINGLE_NAMESPACE = (
    Option("namespace", "NAME", "run every test in this existing namespace", namespace_name),
    _switch(
        "allow_running_pods", "use that namespace although it has or gets other pods or workloads"
    ),
)
NOT_IN_FILES = (
    "kube_context",
    "kubeconfig",
    "namespace",
    "allow_running_pods",
    "cleanup",
    "model",
    "bug",
)
"""A file must never point a run at someone's cluster, narrow it, or make it delete things."""
CLUSTER_OPTIONS = (
    KUBE_CONTEXT,
    KUBECONFIG,
    Option("cluster", "KIND", "embedded (the default) or kind", one_of("embedded", "kind")),
    *EMBEDDED_OPTIONS,
    Option("timeout", "SECONDS", "how long status may take to agree (default: 15)", seconds),
    *NAMESPACE_METADATA,
)
OPTIONS = (
    *CLUSTER_OPTIONS,
    *SINGLE_NAMESPACE,
    Option("refresh_budget", "SECONDS", "how long status may lag an edit (default: 5)", seconds),
    Option("pause_image", "IMAGE", "the image of pods that have to run"),
    Option("init_image", "'IMAGE [COMMAND]'", "an image that exits, to run as an init container"),
    _switch("model", "run the tests on the model alone, with no cluster and no verdict"),
    Option("bug", "BUG", "run only the tests of this bug, by number or id", action="append"),
    _switch("slow", "also run the tests that wait for real timers"),
    _switch("strict", "fail on known defects and tolerances"),
    Option("known_defects", "FILE", "your own waivers, beside the built-in known defects", Path),
    _switch("keep_failed", "keep the namespaces of failed tests"),
    _switch("cleanup", "remove what dead runs left on the --kube-context, and run no test"),
    Option("reports", "DIR", "where results are written (default: reports)", Path),
    Option("require", "PROFILE", "fail unless this profile conforms", one_of(*PROFILES), "append"),
    Option("baseline", "FILE", "fail on regressions against this earlier summary", Path),
)
