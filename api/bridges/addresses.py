"""Where a bridge's source is, and how it is trusted."""

import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

from gvf.errors import InvalidInput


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
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file)
        except OSError as error:
            files = ", ".join(str(file) for file in self if file)
            raise InvalidInput(f"{files}: expected PEM certificates and their key: {error}") from error
        return context
