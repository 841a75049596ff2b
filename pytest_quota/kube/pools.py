"""Connections to a server, through the proxy and with the trust that kubectl would use."""

import os
import re
import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import unquote

from urllib3 import PoolManager, ProxyManager, make_headers
from urllib3.contrib.socks import SOCKSProxyManager
from urllib3.exceptions import LocationParseError
from urllib3.util import Url, parse_url

from ..errors import BadInput
from .kubeconfig import Server

_MOST_CONNECTIONS = 48


def pool_for(server: Server, certificate: bytes = b"") -> PoolManager:
    options: dict[str, Any] = {"maxsize": _MOST_CONNECTIONS}
    url = _parsed(server.url, "the server", ("http", "https"))
    if url.scheme == "https":
        options["ssl_context"] = _tls(server, certificate)
        options["server_hostname"] = server.tls_server_name or None
    proxy = _proxy(server, url)
    pool = _through(proxy, options) if proxy else PoolManager(**options)
    if server.insecure_skip_tls_verify:
        _stop_warning(pool)
    return pool


def _tls(server: Server, certificate: bytes) -> ssl.SSLContext:
    """Go's rules on every Python: any given CA is an anchor, and none needs key identifiers."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    authority = server.authority()
    if server.insecure_skip_tls_verify:
        if authority:
            raise BadInput("the kubeconfig gives a CA and insecure-skip-tls-verify: drop one")
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif authority:
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise BadInput("the kubeconfig's certificate authority is not in PEM") from None
    else:
        context.load_default_certs()
    if certificate:
        with NamedTemporaryFile(buffering=0) as file:  # ssl takes a key from nowhere else
            file.write(certificate)
            try:
                context.load_cert_chain(file.name, password="")
            except ssl.SSLError:
                why = "are not a matching, unencrypted pair in PEM"
                raise BadInput(f"the client certificate and key {why}") from None
    return context


def _proxy(server: Server, url: Url) -> Url | None:
    """`proxy-url` always applies. The environment's does not to loopback, or under NO_PROXY."""
    address = server.proxy_url
    if not address and not _is_loopback(url.host or ""):
        address = _variable(f"{url.scheme}_proxy")
        if any(_exempts(entry.strip(), url) for entry in _variable("no_proxy").lower().split(",")):
            return None
    if not address:
        return None
    address = address if "://" in address else f"http://{address}"
    return _parsed(address, "the proxy", ("http", "https", "socks5", "socks5h"))


def _exempts(entry: str, url: Url) -> bool:
    """Whether an entry of NO_PROXY matches, by Go's rules. Python's libraries have others."""
    host = (url.host or "").strip("[]")
    if entry == "*":
        return True
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):(\d*)", entry):
        entry, port = with_port[1].strip("[]"), with_port[2]
        if port not in ("", str(url.port or (443 if url.scheme == "https" else 80))):
            return False
    with suppress(ValueError):
        address = ip_address(host)
        with suppress(ValueError):
            return address in ip_network(entry, strict=False)
        return False  # a domain matches no address
    if entry.startswith((".", "*.")):  # its subdomains alone
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and f".{host}".endswith(f".{entry}")


def _through(proxy: Url, options: dict[str, Any]) -> PoolManager:
    login = unquote(proxy.auth or "")
    if proxy.scheme in ("socks5", "socks5h"):  # Go leaves names to the proxy under both
        username, _, password = login.partition(":")
        address = proxy._replace(scheme="socks5h", auth=None).url
        return SOCKSProxyManager(address, username or None, password or None, **options)
    return ProxyManager(
        proxy._replace(auth=None).url,
        proxy_headers=make_headers(proxy_basic_auth=login or None),
        proxy_ssl_context=options.get("ssl_context"),
        **options,
    )


def _parsed(address: str, what: str, schemes: tuple[str, ...]) -> Url:
    with suppress(LocationParseError):
        url = parse_url(address)
        if url.host and url.scheme in schemes:
            return url
    # The address is not shown, since it may hold a password.
    raise BadInput(f"the address of {what} is not a URL with one of: {', '.join(schemes)}")


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name) or ""


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host.strip("[]")).is_loopback
    return host == "localhost"


def _stop_warning(manager: PoolManager) -> None:
    """The user has chosen not to verify. A filter would not do, since pytest resets those."""
    pool: Any = manager.pool_classes_by_scheme["https"]

    class Connection(pool.ConnectionCls):  # type: ignore[misc]
        def connect(self) -> None:
            super().connect()
            self.is_verified = True

    quiet = type(pool.__name__, (pool,), {"ConnectionCls": Connection})
    manager.pool_classes_by_scheme = {**manager.pool_classes_by_scheme, "https": quiet}
