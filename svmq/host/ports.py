"""Listening on a port."""

import ipaddress
import os
import socket

from svmq.core.errors import UsageError
from svmq.host.settings import Settings

BACKLOG = 2048


def listen(host: str, port: int, option: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=_family(host), backlog=BACKLOG)
    except OSError as error:
        cause = os.strerror(code).lower() if (code := error.errno or 0) > 0 else "no such address"
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another with {option}."
        ) from error


def require_encryption(settings: Settings, host: str) -> None:
    """Refuse to serve the API beyond loopback in clear."""
    if not (settings.tls_cert or settings.plain_http) and is_beyond_loopback(host):
        raise UsageError(
            f'Without TLS, keys and customers\' rows would travel in clear to "{host}". '
            "Set SVMQ_TLS_CERT and SVMQ_TLS_KEY or, if a proxy with TLS stands in front, SVMQ_PLAIN_HTTP=1."
        )


def is_beyond_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host or None, 0, _family(host), flags=socket.AI_PASSIVE)
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot listen on {host}: no such address. Choose another with --host.") from error
    return not all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET
