"""The limits on input. docs/limits.md lists them for users."""

from gvf.errors import expected

BODY_BYTES = 16 * 2**20
CONTAINERS = 1_000_000
YAML_BYTES = 2**20
HORDES = 1000
QUEUE_DEPTH = 256
SUBSCRIBERS = 1000
TRANSITIONS = 20_000
REPLY_VALUES = 5_000_000
STREAMS = 10_000
GVFS = 200_000
FEATURE_BLOCKS = 10_000
POLICIES_FROM_TEMPLATES = 10_000
FEATURES = 2**24
SIGNAL_VALUES = 100_000
SPEC_DEPTH = 32
SPEC_VALUES = 5_000_000
SPEC_CHARACTERS = 64 * 2**20
EXPRESSION_LENGTH = 10_000
EXPRESSION_DEPTH = 100
OPERATIONS = 2_000_000
NAME_LENGTH = 200
THREADS = 256
BASIS = 1000
CANDIDATES = 21
POLICY_VERSIONS = 1000
SEARCH_BYTES = 240 * 2**20
PLANS = 1000
PLAN_STEPS = 10_000
SIMULATED_STEPS = 200_000
SIMULATED_VALUES = 2_000_000
HORIZON = 500
CANDIDATE_STEPS = 20_000
SEARCHED_NUMBERS = 2000
GOAL_OPERATIONS = 1000
LEAST_RISK = 0.001
FUTURE_STEPS = PLAN_STEPS
FUTURE_VALUES = 4_000_000
WATCHED_VALUES = 5000
ENDED_ALARMS = 1000

NAME_RULE = f"a name of 1 to {NAME_LENGTH} printable characters, other than '.' and '..'"


def is_name(name: object) -> bool:
    # The dots could not be addressed: HTTP clients take them out of a path.
    return isinstance(name, str) and 0 < len(name) <= NAME_LENGTH and name.isprintable() and name not in (".", "..")


def check_name(field: str, name: object) -> str:
    if not is_name(name):
        raise expected(field, NAME_RULE, name)
    return str(name)
