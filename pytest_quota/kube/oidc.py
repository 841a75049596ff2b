"""`auth-provider: oidc`, whose tokens live in the kubeconfig itself. Only kubectl writes them."""

import json
import os
import subprocess
from base64 import urlsafe_b64decode
from contextlib import suppress
from time import time

from filelock import FileLock
from platformdirs import user_cache_path

from ..errors import ClusterLost
from .credential import Credential, bearer
from .exec_plugin import last_words
from .kubeconfig import Source, read_context

_EARLY = 10
"""kubectl renews a token this many seconds before it expires, and no sooner."""
_SECONDS = 60


def id_token(source: Source) -> Credential:
    """The stored token, which kubectl renews first if it has expired."""
    __tracebackhide__ = True
    if (stored := _stored(source)).expires > time():
        return stored
    try:
        # A provider may accept each refresh token only once, so xdist's workers take turns.
        with FileLock(user_cache_path("pytest-quota", ensure_exists=True) / "oidc.lock"):
            said = _ask_through_kubectl(source)
    except (OSError, subprocess.TimeoutExpired) as error:
        said = f"\n  {error}"
    if (stored := _stored(source)).expires > time():
        return stored
    raise ClusterLost(f"the OIDC token has expired, and kubectl did not renew it:{said}")


def _stored(source: Source) -> Credential:
    provider = read_context(*source).user.auth_provider
    token, expires = provider.config.get("id-token", "") if provider else "", 0.0
    with suppress(ValueError, LookupError, TypeError):
        expires = json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))["exp"] - _EARLY
    return Credential(bearer(token, "the kubeconfig"), expires=expires)


def _ask_through_kubectl(source: Source) -> str:
    """Any request makes it renew. Returns what it complained of."""
    files = [str(file) for file in source.files]
    only = [f"--kubeconfig={files[0]}"] if len(files) == 1 else []  # its name may hold a colon
    finished = subprocess.run(
        ["kubectl", *only, f"--context={source.context}", "get", "--raw=/version"],
        env=os.environ | {"KUBECONFIG": os.pathsep.join(files)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_SECONDS,
        check=False,
    )
    return last_words(finished.stderr)
