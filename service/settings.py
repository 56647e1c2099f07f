"""A server's settings. Each is a flag of `gvf serve` and a `GVF_*` variable."""

import ipaddress
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self

import psutil
from pydantic import ByteSize, Field, FilePath, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from gvf import limits

_Seconds = Annotated[float, Field(gt=0)]
_SCHEDULER_PORT = 8786


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _names(listed: str) -> list[str]:
    return [name.strip("[]") for name in listed.lower().replace(",", " ").split()]


def _usable_memory() -> int:
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # There is no container, or its limit is `max`.
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GVF_", env_ignore_empty=True, hide_input_in_errors=True)

    host: str = Field("127.0.0.1", description="The address to listen on. Any but loopback needs a token.")
    port: int = Field(8000, ge=0, le=65535, description="The port to listen on.")
    store: str = Field("sqlite:///gvf.db", description="sqlite:///FILE or redis://HOST:PORT/DB.", repr=False)
    token: SecretStr | None = Field(None, description="The bearer token that every request must carry.")
    read_token: SecretStr | None = Field(None, description="A second token, which can read and not change.")
    allowed_hosts: str | None = Field(None, description="Host names to answer to besides loopback, with commas.")
    tls_cert: FilePath | None = Field(None, description="A certificate file, to serve HTTPS and WSS.")
    tls_key: FilePath | None = Field(None, description="The certificate's private key file.")
    fsync: bool = Field(False, description="Make every reply wait for the disk.")
    volatile_store: bool = Field(False, description="Accept a Redis whose settings let it lose what it is sent.")
    checkpoint_seconds: _Seconds = Field(300, description="Checkpoint a changed horde this often.")
    checkpoint_transitions: int = Field(10_000, ge=1, description="Also checkpoint after this many transitions.")
    checkpoint_replay_seconds: _Seconds | None = Field(
        None, description="Also checkpoint once a replay would take this long. Default: 10, or 2 with --cluster."
    )
    stream_idle_seconds: _Seconds = Field(3600, description="Free the traces of a stream silent for this long.")
    memory: ByteSize | None = Field(None, description="The budget for all hordes, as in 4GiB. Default: half the RAM.")
    threads: int = Field(1, ge=1, le=limits.THREADS, description="The threads that a step of a large horde may use.")
    cluster: str | None = Field(None, description="A Dask scheduler, as tcp://HOST:PORT, whose workers hold the GVFs.")
    cluster_timeout_seconds: _Seconds = Field(5, description="A worker that is silent for this long is lost.")

    @property
    def replay_seconds(self) -> float:
        """A lost worker makes a running stream wait for a replay."""
        return self.checkpoint_replay_seconds or (2.0 if self.cluster else 10.0)

    @property
    def memory_bytes(self) -> int:
        return _usable_memory() // 2 if self.memory is None else self.memory

    @property
    def host_names(self) -> list[str]:
        return _names(self.allowed_hosts or "")

    @field_validator("allowed_hosts")
    @classmethod
    def _are_host_names(cls, names: str | None) -> str | None:
        for name in _names(names or ""):
            if not re.fullmatch(r"[a-z0-9._-]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*", name):
                raise ValueError(f"expected names such as gvf.example.org, with no scheme, port or *, got {name!r}")
        return names

    @field_validator("cluster")
    @classmethod
    def _is_a_scheduler(cls, address: str | None) -> str | None:
        if address is None:
            return None
        found = re.fullmatch(r"(?:tcp://)?([\w.-]+|\[[0-9a-fA-F:.]+\])(?::([0-9]{1,5}))?/?", address.strip())
        if not found or not 0 < (port := int(found[2] or _SCHEDULER_PORT)) < 2**16:
            raise ValueError(f"expected a Dask scheduler's address, such as tcp://10.0.0.5:8786, got {address!r}")
        return f"tcp://{found[1]}:{port}"

    @field_validator("token", "read_token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and not all("!" <= character <= "~" for character in token.get_secret_value() or " "):
            raise ValueError("expected visible ASCII characters, with no spaces")
        return token

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if not self.token and not is_loopback(self.host):
            raise ValueError(f"listening on {self.host!r} lets other machines in, so it needs --token or GVF_TOKEN")
        if not self.token and self.host_names:
            raise ValueError("--allowed-hosts lets other machines in, so it needs --token or GVF_TOKEN")
        if self.read_token and self.token in (None, self.read_token):
            raise ValueError("--read-token needs a --token that differs from it")
        if self.tls_key and not self.tls_cert:
            raise ValueError("--tls-key needs --tls-cert")
        return self
