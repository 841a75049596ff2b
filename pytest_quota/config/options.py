"""What an option is, and how each sort of value is read."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

PROFILES = ("core", "limit-range", "rollout", "extended", "openshift")
CASE_SUFFIX = ".quota.yaml"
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


def mirror_url(text: str) -> str:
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
    help: str
    metavar: str
    parse: Callable[[str], Any]
    action: Literal["store", "store_true", "append"]

    @property
    def is_shared(self) -> bool:
        """Whether it has no prefix, so that other plugins may define it too."""
        return self.name in ("kube_context", "kubeconfig")

    @property
    def key(self) -> str:
        return self.name if self.is_shared else f"quota_{self.name}"

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")

    @property
    def arguments(self) -> dict[str, Any]:
        """For argparse. None stands for "not given", so that the ini file can speak."""
        common = {"action": self.action, "default": None, "help": self.help}
        valued = {"metavar": self.metavar, "type": self.parse}
        return common if self.action == "store_true" else common | valued
