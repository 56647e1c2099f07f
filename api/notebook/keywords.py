"""Messages name the command's flags, which in Python are keywords."""

import re

_RENAMED = {"--in": "ahead", "--signal": "signals"}
_FLAG = re.compile(r"(?<![\w'\"-])--[a-z][a-z-]*")


def with_keywords(message: str) -> str:
    flags = dict.fromkeys(_FLAG.findall(message))
    said = [f"{flag} is `{_RENAMED.get(flag, flag[2:].replace('-', '_'))}=`" for flag in flags]
    return f"{message} (In Python, {' and '.join(said)}.)" if said else message
