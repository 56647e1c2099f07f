"""Why an answer is not to be trusted: the codes of an answer's DOUBT row. Streams store them, so they never change."""

NONE = 0

# An answer with one of these is `weak`.
LITTLE_EVIDENCE = 1
NO_BETTER_THAN_CONSTANT = 2
RATIOS_TOO_UNEVEN = 3
SKIPPING = 4
FEW_EVENTS = 5
UNFAMILIAR_FEATURES = 6
READING_REPLACED = 20
FEW_ENDINGS = 21
OVERDUE = 22
POOR_MODEL = 30
SELDOM_TRIED = 31
TOO_FAR_AHEAD = 32
UNFAMILIAR_STATE = 33
PLANT_CHANGED = 34

# From here on there is no answer, and its value is NaN.
NO_ANSWER = 100
NOT_BEGUN = 100
DIVERGED = 101
MISSING_READING = 102
FAULTY_SIGNAL = 120
NO_ENDING = 121
NOT_PLANNED = 130
NEVER_TRIED = 131
NOT_COMPUTABLE = 132
