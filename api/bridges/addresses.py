"""Where a bridge's source is, and how it is trusted."""

import re
import socket
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

from gvf.client.tls import trusting
from gvf.errors import InvalidInput

# OpenSSL's words for the alerts about a client's certificate. Before TLS 1.3, a lack of one is a handshake failure.
_REFUSAL = re.compile(r"alert ([a-z ]*certificate[a-z ]*|unknown ca|access denied|decrypt error|handshake failure)\b")
_ALERT_SECONDS = 2.0


def parse_address(url: str, ports: Mapping[str, int]) -> tuple[SplitResult, str]:
    """Its parts, and a form without credentials. `ports` has the default of each scheme that is allowed."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ports and parts.hostname and parts.hostname.encode("idna"):
            host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
            return parts, f"{parts.scheme}://{host}:{parts.port or ports[parts.scheme]}"
    except ValueError:
        pass
    examples = " or ".join(f"{scheme}://HOST:{port}" for scheme, port in ports.items())
    raise InvalidInput(f"address: expected {examples}")  # What came may hold a password.


class TlsFiles(NamedTuple):
    ca_file: Path | None
    cert_file: Path | None
    key_file: Path | None

    def context(self, is_secure: bool) -> ssl.SSLContext | None:
        if not is_secure:
            if any(self):
                raise InvalidInput("address: certificates were given, so expected one with TLS: mqtts:// or wss://")
            return None
        try:
            context = trusting(self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file)
        except OSError as error:
            files = ", ".join(str(file) for file in self if file)
            raise InvalidInput(f"{files}: expected PEM certificates and their key: {error}") from error
        return context


def certificate_refusal(address: str, context: ssl.SSLContext) -> str | None:
    """The alert with which the other side refuses our certificate, if it does.

    Under TLS 1.3 the alert comes after the handshake, and a client that writes at once may see only a broken
    connection. So this makes a connection of its own, on which it only listens.
    """
    parts = urlsplit(address)
    try:
        with (
            socket.create_connection((parts.hostname, parts.port or 0), _ALERT_SECONDS) as plain,
            context.wrap_socket(plain, server_hostname=parts.hostname) as secure,
        ):
            secure.recv(1)
    except OSError as error:
        if refusal := _REFUSAL.search(str(error)):
            return refusal[1].strip()
    return None
