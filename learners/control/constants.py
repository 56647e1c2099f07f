"""Every number of a choice that can be tuned, each with what goes wrong without it."""

# The search.

PLANS = 36
"""In each round. With fewer, a round's time would go on stepping rather than on plans."""
BLOCKS = 12
COARSE_ROUNDS = 4
"""The first rounds hold an action for each of so many blocks. Noise at every step would average out to nothing."""
ELITES = 6
LEAST_SHARE = 0.15
LEAST_SPREAD = 0.15
"""The plans that such a round is drawn like, and the variety that it keeps. It would settle too soon with less."""
FIRST_SPREAD = 1.5
"""In deviations of the actions tried. At 1, their extremes would seldom be drawn."""
FINE_ROUNDS = (9, 7)
"""Rounds of edits, before and after a first proof has shown how much caution is needed. Blocks alone cannot switch just
when the price does."""
EARLY = 1.5
"""The power that draws edits towards the start. Only the first action is taken before the next choice."""
EDIT_SIZES = (0.05, 2.0)
"""In deviations of the actions tried. Small ones alone cannot cross a hole, and large ones cannot settle."""
UNEVEN_TRADES = 0.3
"""The deviation of the logarithm of what a trade gives back. An even one often costs just the same, and is not kept."""
BLENDS = ((1.0, 0.0), (1.0, 0.5), (0.75, 0.75), (0.5, 0.5), (0.5, 0.0), (0.25, 0.25))
BLENDED_LENGTHS = 6
"""The shares of a bolder plan that are tried in a safer one's first steps and in its others, and at how many lengths.
Edits alone would need many slow rounds to come near it."""
MERGED = (2, 3, 4, 6, 9, 14)
"""A round also tries so many of the last one's best edits together. One edit a round is too few for a long plan."""

# Paths.

ROUGH_ROLLS = 8
ROUGH_PATHS = 32
"""For a rough score: the paths that are rolled where a model is random, and those with errors added. More are slow."""
FINER_ROLLS = 64
"""For a careful score. A flag or a termination gives no warning, and a few paths would miss one that is rare."""
PROOF_PATHS = 256
FAILURES_TO_SHOW = 4
MOST_PROOF_ROLLS = 2048
"""A proof rolls enough paths to show so many failures at the risk asked for, up to a bound on its time."""
TAIL = 0.1
"""The share of paths from which the chance of a failure is extrapolated. None in 256 does not show a chance of 0."""
DEPTH_OF_AN_END = 10.0
"""In usual sizes of a margin, for each step from a termination on. With little, a fall would end a failure cheaply."""
MOST_PACED_STEPS = 2048
"""Bounds the steps of errors that are prepared for a plan at speed, and so the time of that."""
MOST_NUMBERS = 2**20
"""Bounds the values of paths that are held at once, and so the memory."""
ROWS_FOR_UNITS = 256
"""Bounds the steps on which the usual size of a margin is measured, and so the time of that."""

# The decision.

CAUTIONS = (0.6, 0.8, 1.0, 1.25, 1.6, 2.0, 3.0, 5.0)
"""Multiples of a search's safety margin, each of whose best plan is proved. Rough paths can be off either way."""
LIKE_DANGER = 1.05
"""Dangers within this ratio tie in a search. Where one cannot be avoided, any cost would be paid for a trifle of it."""
DEARER = 12
"""Bounds the further plans that are proved where all of those fail, and so the time of that."""
LEAST_CAUTION = 0.5
"""A candidate that is unsafe even with this share of the margin is not proved, or every call would prove them all."""
AT_ONCE = 4
"""Candidates that are proved together, in little more time than one. A safety filter has time for few rounds."""
SHALLOWEST = 2
SAFEST = 20
"""Where nothing has been proved safe, so many of the plans that fail least deeply, and of those that seemed safe, are
compared on fresh paths. Rough ones can put them in the wrong order, and a thousand would take seconds."""
MUCH_SHALLOWER = 0.5
"""The share of a failure's depth that counts as much safer. Some plan in doubt is nearly always a little safer."""
CAREFUL_ROUNDS = (0, 2, 2, 2)
HABITS = 8
"""Where the best plans are in doubt: the rounds that are searched with the doubt of each, which is slow, and the real
stretches that they also start from. Under a controller, little else may be supported."""
