"""Listening on a port."""

import os
import socket

from svmq.core.errors import UsageError

BACKLOG = 2048


def listen(host: str, port: int, option: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = os.strerror(code).lower() if (code := error.errno or 0) > 0 else "no such address"
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another with {option}."
        ) from error
