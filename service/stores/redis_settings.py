"""Whether a Redis is set up to keep what it is sent."""

from contextlib import suppress
from typing import Any, NamedTuple

import redis

from gvf.service.stores.base import Unusable

_ESSENTIAL = ("appendonly", "maxmemory-policy")
_POWER_CUT = "a power cut loses more than promised"


class Risk(NamedTuple):
    setting: str
    found: str | None
    wanted: str
    consequence: str

    def __str__(self) -> str:
        if self.found is None:
            return f"Redis does not show its `{self.setting}`, which must be `{self.wanted}`: allow INFO and CONFIG GET"
        return f"Redis has `{self.setting} {self.found}`, so {self.consequence}: set `{self.setting} {self.wanted}`"


def risks(client: Any, fsync: bool) -> list[Risk]:
    wanted = {
        "appendonly": (["yes"], "a restart of Redis loses acknowledged transitions"),
        "maxmemory-policy": (["noeviction"], "a full Redis deletes what the server has stored"),
        "appendfsync": (["always"] if fsync else ["everysec", "always"], _POWER_CUT),
        "no-appendfsync-on-rewrite": (["no"], _POWER_CUT),
    }
    found: dict[str, str] = {}
    with suppress(redis.ResponseError):  # Hosted services disable CONFIG.
        for setting in wanted:
            found |= client.config_get(setting)
    with suppress(redis.ResponseError):
        info = client.info()
        if "aof_enabled" in info:
            found.setdefault("appendonly", "yes" if info["aof_enabled"] else "no")
        if "maxmemory_policy" in info:
            found.setdefault("maxmemory-policy", info["maxmemory_policy"])
    return [
        Risk(setting, found.get(setting), values[0], consequence)
        for setting, (values, consequence) in wanted.items()
        if found.get(setting) not in values
    ]


def require_durable(client: Any, fsync: bool) -> None:
    """How often Redis syncs is refused only where `--fsync` has promised it, and Redis shows it."""
    refused = [risk for risk in risks(client, fsync) if risk.setting in _ESSENTIAL or (fsync and risk.found)]
    if refused:
        raise Unusable(
            f"{'. '.join(map(str, refused))}. Change a setting with `redis-cli CONFIG SET` and then in redis.conf, "
            "or give --volatile-store to accept the loss"
        )
