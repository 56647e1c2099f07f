"""The alarms' tunable numbers, each with what goes wrong without it. Times are in steps unless they say otherwise."""

import numpy as np

# The residuals, the channels, and the parts of z.
LEVEL, OWN, JOINT = range(3)
VIEWS = 3
SPANS = np.array([1.0, 8.0, 32.0, 1.0, 8.0, 32.0, 16.0, 1.0, 8.0, 32.0])
"""With single steps alone, a shift that is small beside the noise is never seen."""
CHANNELS = len(SPANS)
VIEW_OF = np.array([LEVEL] * 3 + [OWN] * 4 + [JOINT] * 3)
NOISE = 6
"""This one averages the size of its residual."""
FASTEST, SLOWEST = np.array([0, 3, 7]), np.array([2, 5, 9])
"""The channels of each residual."""
SPEEDS = np.array([0.0, 1.0, 1 / 4, 1 / 32])
"""How fast each part of z follows the reading, which is the first."""
LAGS = len(SPEEDS)

# Learning.
WARM_UP = 400
"""No sensor is judged sooner, since it has yet to show what it does."""
MEMORY = 4000.0
"""Were it short, a slow fault would be followed as a forecast follows it."""
BATCH = 32
QUARANTINE = 2 * BATCH
"""A row is learned only if no alarm follows this soon. Otherwise the start of each fault would become normal."""
BATCHES = 1 + QUARANTINE // BATCH
ROWS_BEFORE_LIMITS = 64.0
"""The residuals of a model with fewer rows are its own errors, and would stand as records for long."""
RIDGE = 1e-4
RIDGE_PER_VALUE = 0.01
"""The second is over the count of rows. Without them, signals that repeat each other leave no inverse."""
STALE_SHARE = 1 / 32
"""The joint model is inverted when this share of its rows is new. After every batch, that would be most of the cost."""
LARGEST = 1e100
"""The square of a larger reading would overflow the covariance, for good."""

# Limits.
SIGMAS = 4.0
RECORD = 1.3
"""A limit is so many RMS, or so many times the record. By RMS alone, heavy tails would raise alarms without end."""
RECORD_STEPS = 10_000.0
"""A record fades over so many, or one rough hour would blunt a sensor for ever."""
STORM, STORM_STEPS = 10.0, 500.0
"""What it has beyond so many times the limit by RMS fades over these, or that would take a hundred thousand."""
WANDERINGS, FEW_ROWS = 12.0, 100.0
"""A limit is doubled until it rests on this many of its channel's wanderings, and on so many rows more. A temperature
that has only begun to drift would otherwise stay in alarm."""
COUNTS = 1.5
"""A limit is at least so many of a sensor's finest moves, or a coarse one would alarm at its last digit."""
FIRST_MOVE = 0.05
"""One that has never moved is taken to have this share of its reading as its finest move."""

# Judging.
RELEASE = 0.8
HOLD = 10.0
"""An alarm ends once all channels have been under this share of their limits for so long, or it would flicker."""
CAP = 1.25
"""A channel is kept to this many limits, or its average would hold the alarm on long after its cause."""
RECURRING = 1.5
"""An alarm that ends gives its channels up to this much more room. What recurs would otherwise alarm for ever."""
CONTROL_RATE, MOST_FACTOR = 0.1, 4.0
"""Unbounded, the common factor would hide any fault on a rough stream."""
USUAL_RATE, FACTOR_POWER = 0.001, -0.1
"""Its least is this power of the rate over the usual one. Any lower, it would make up alarms from plain noise."""
ACCEPT = 1000.0
"""A change that lasts so long is normal. Otherwise one alarm would hide all later ones."""
JUMP_STEPS = 32.0
"""A jump is forgotten if no alarm follows in so many. Where a cause has just moved, the alarm comes late."""
PART_OF_A_JUMP = 1 / 3
"""Later moves count only from this share of the largest on, or a sensor's brisk ordinary ones would undo its jump."""
LEVELS = 4
"""A sensor keeps so many accepted levels, and as many rests."""
FITS = 0.75
"""It is back at a level once it is within this share of its limit. At 1, it would go to and fro between two."""
RECENT = 16.0
"""The level that is accepted is the mean over so many steps. A longer one would lag behind one that is settling."""
SEEN_STEPS = 250.0
"""What an alarm has seen fades over so many, or a storm that has passed would be accepted with the calm after it."""
RECURRENCES, MARKED = 3.0, 2.0
"""From so many alarms on, the record says when one that was so many usual limits out has become normal. Any other
may be chance."""
FIRST_ROOM = 0.3
"""A sensor that has never moved has no limit to widen, so it gets this share of what it did."""
ODD_BY_ITSELF = 3.0
"""Such a sensor counts as so much further over. When two part company, their joint residuals are alike."""
OFTEN = 0.5
"""A plainer residual tells the alarm if it was over for this share of the time. The others follow a fault."""
SPIKE_SHARE = 0.5
"""It is a spike if one residual is this share of them all, and noise if their signs leave less than this share."""

# Causes.
NOVEL = 1.5
"""Limits grow with a cause's share of its own, times this. At 1, its effect would be over the limit half the time."""
KNOWN_STIR = 16.0
"""That of a cause which moves once in a hundred steps. The joint model has seen too few of any rarer moves."""
UNHEARD_OF = 100.0
"""Beyond this nothing is judged. No factor would widen the limit of a sensor that has only ever read 0."""
MOST_NOVELTY = 1e8
NOVELTY_STEPS = 64.0
"""That fades over so many, since effects last. Unbounded, a cause's first move would blind the alarms for good."""

# Missing readings.
SHORT_GAP = 8.0
"""Over a longer gap a held reading is not learned from, since it would loosen the relations with the others."""
LONG_GAP = 400.0
UNSEEN = 0.25
"""An alarm stays on while missing readings leave its residual under this much of its usual share. That is for no longer
than the first, since nothing is learned meanwhile."""
LOSS_MARGIN = 3.0
"""Without a close partner a joint residual also wanders more, and its averages would be up to so much too large."""
SLOW_REPEATS = 3.0
"""A reading is stuck only once it is repeated for so many usual holds, or a slow sensor's shift would be."""
ERROR_MARGIN = 2.0
"""A stand-in is taken to be off by so many of its usual errors. With 1, a third of all gaps would be off by more."""

PATIENCE = 30.0
"""A frozen sensor's alarm waits as long as the verdict took, up to this. A coarse one has often moved on by then."""
TOGETHER = 4.0
"""Sensors that freeze within so many steps share an alarm, or a gateway that stalls would raise one for each."""

# The rhythm of days.
OCCASIONS = 8
"""How many times of day each sensor remembers."""
EARLY_SECONDS, LASTING_SECONDS = 1200.0, 1800.0
"""What happened at some time may come this much sooner or later on another day. It is recorded for the second, since
a fault that lasted all day would otherwise excuse any other."""
REMEMBERED_DAYS = 15.0
"""With fewer, a holiday would lose what happens once a week."""

# Groups.
MOST_TOGETHER = 64
"""More signals are split into groups, as the cost grows with their square, and that of a fit with their cube."""
GROUP_SENSORS, GROUP_CAUSES = 32, 16
FILLED = 0.9
"""Groups are left this full, or few sets of related sensors would fit into one whole."""
SKETCH = 128
"""Each signal's history is summed, with random signs, into so many numbers. With fewer, chance would decide groups."""
NEIGHBOURS = 8
RELATED = 0.25
"""The least squared correlation that counts. Among a thousand sketches, chance reaches a third of this."""
REGROUP_GAIN = 1.1
"""New groups must hold this much more of it, since all relations are then learned afresh."""
FIRST_GROUPINGS, REGROUP_ROWS = (128, 512, 2048), 4096
"""After so many rows. With the first alone, a machine that began at rest would never get its groups."""
MOST_IN_STEP = 16
"""The fit of so few signals takes less time than starting a thread would."""
MOST_FITS = 4
"""At once. A fleet in lockstep would otherwise start a thread for each stream."""
