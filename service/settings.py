"""A server's settings. Each is a flag of `gvf serve` and a `GVF_*` variable."""

import ipaddress
from typing import Annotated, Self

import psutil
from pydantic import ByteSize, Field, FilePath, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

_Seconds = Annotated[float, Field(gt=0)]


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GVF_", env_ignore_empty=True, hide_input_in_errors=True)

    host: str = Field("127.0.0.1", description="The address to listen on. Any but loopback needs a token.")
    port: int = Field(8000, ge=0, le=65535, description="The port to listen on.")
    store: str = Field("sqlite:///gvf.db", description="sqlite:///FILE or redis://HOST:PORT/DB.")
    token: SecretStr | None = Field(None, description="The bearer token that every request must carry.")
    read_token: SecretStr | None = Field(None, description="A second token, which can read and not change.")
    tls_cert: FilePath | None = Field(None, description="A certificate file, to serve HTTPS and WSS.")
    tls_key: FilePath | None = Field(None, description="The certificate's private key file.")
    fsync: bool = Field(False, description="Make every reply wait for the disk.")
    checkpoint_seconds: _Seconds = Field(300, description="Checkpoint a changed horde this often.")
    checkpoint_transitions: int = Field(10_000, ge=1, description="Also checkpoint after this many transitions.")
    stream_idle_seconds: _Seconds = Field(3600, description="Free the traces of a stream silent for this long.")
    memory: ByteSize | None = Field(None, description="The budget for all hordes, as in 4GiB. Default: half the RAM.")

    @property
    def memory_bytes(self) -> int:
        return psutil.virtual_memory().total // 2 if self.memory is None else self.memory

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
        if self.read_token and self.token in (None, self.read_token):
            raise ValueError("--read-token needs a --token that differs from it")
        if self.tls_key and not self.tls_cert:
            raise ValueError("--tls-key needs --tls-cert")
        return self
