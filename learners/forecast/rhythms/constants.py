"""The tunable constants of rhythms, each with what goes wrong without it.

Those marked (shape) set the shape of a stored array, so a change to one takes a migration.
"""

# ---- The quantity

# Its mean, and the mean length of a step, forget over so many steps, or they would never follow a drift.
MEAN_STEPS = 2000.0
# A step of more than this many usual ones is left out of that length, or one outage would put a day ahead out by hours.
LONGEST_COUNTED_STEP = 10.0
# That length starts afresh when it is this factor from the usual step, or a new rate would take thousands of steps.
NEW_RATE = 3.0
# Up to so many readings with no time are taken to have come at the usual pace. After more, that would drift.
RECKONED_STEPS = 10
# A clock has stopped once it has repeated its time more often than this, and this many times as often as it ever has.
# A coarse clock repeats each time, and a logger may send a row twice.
CLOCK_REPEATS = 2
LONGER_REPEATS = 3

# ---- Days and weeks

# (shape) The cells of a day. Coarser ones would blur a shift that starts at 07:45, and finer ones take more memory.
DAY_CELLS = 96
WEEK_CELLS = 7 * DAY_CELLS
# A horizon of fewer seconds has no use for them, and a robot that asks about the next second would pay for them.
SHORTEST_HORIZON = 60.0
# The share of a new value in a cell. The fast profile follows the weather, and the slow ones average it out.
FAST_RATE = 0.5
SLOW_RATE = 0.1
WEEK_RATE = 0.4
# The cells between two readings are filled for up to so many usual steps. Beyond, an outage would flatten a profile.
FILLED_STEPS = 3.0
# A time of day goes unread once the stream has had no reading then on so many days running. One may be an outage.
UNREAD_DAYS = 2
# A sum or a chance is in doubt where this share of it lies at such times. A sum's far end always does.
UNREAD_SHARE = 0.1
# A clock that falls to this share of its time has lost it, as when it says 1970, and its days would be the wrong ones.
LOST_CLOCK = 0.1
EARLIEST_UNIX_TIME = 1e9
# A value counts as at most so many of its cell's spreads from the usual, or one holiday would linger for months.
MOST_SPREADS = 3.0
# That holds once a cell has had so many visits. Sooner, the first weekends would be taken for holidays.
VISITS_FOR_SPREAD = 14
# A subject rests on its floor at a time of day once it has been seen there on so many days. Fewer may be a weekend.
RESTING_DAYS = 7
# It counts as active where it has left the floor on this share of recent days. Below, a forecast shrinks to the floor.
ACTIVE_SHARE = 0.1
# It must be that active on average over so many cells, or events that are rare at all hours would never be expected.
ACTIVITY_CELLS = 672.0

# ---- Gaps, which are how far the quantity lies from the usual

# (shape) The days over which they are averaged, beyond a step or two. A draught, a cloud and a cold spell all differ.
GAP_DAYS = (0.0, 0.25, 2.0)
GAP_STEPS = 1.5
# So much of the mean height is added to the usual one, or a gap at dawn would be a huge share.
LEAST_HEIGHT = 0.05
# So much of a gap is added to the height or the spread that it is a share of, since those may be 0.
GAP_IN_HEIGHT = 0.4
# A cycle's gap is averaged over this share of its period, or it would be no more than the last reading's.
CYCLE_GAP_SHARE = 0.25

# ---- The search for a cycle

# (shape) It compares each value with so many before it, on this many scales, each so many times as coarse as the last.
# One fine scale that reached as far would take twelve times the memory, and thirty times the work.
SEARCH_LAGS = 128
SEARCH_SCALES = 3
COARSENING = 6
# Its memory, in values. With less, chance would make cycles.
SEARCH_MEMORY = 384.0
# It is read once in so many values, since that takes as long as many steps.
SEARCH_EVERY = 32
# A lag counts once so many pairs at that lag have been seen, and two for each of its steps. One repeat is no cycle.
FEWEST_PAIRS = 48
# A period's misfit is at most this share of the mean at shorter lags. Noise has a share of 1, and a random walk more.
FOUND_MISFIT = 0.7
# One that was found is kept up to this share, or a faint one would come and go.
KEPT_MISFIT = 0.85
# A shorter lag whose misfit is within this of the least is the period. Otherwise any of its multiples could be.
NEARLY_LEAST = 0.1
# A coarser scale must have less than this share of a finer one's misfit, since it also averages the noise away.
COARSER_MISFIT = 0.5
# And it must move by this share as much. What is left of a fast cycle after averaging is periodic too.
LEAST_COARSE_SIZE = 0.1
# The forecaster's own lags serve a shorter period, so it would be paid for twice.
SHORTEST_PERIOD = 12
# A period within this share of a whole number of days is left to the days' profiles, unless steps are finer than those.
NEARLY_DAYS = 0.05

# ---- A cycle

# (shape) The steps that are kept, which bounds the period.
CYCLE_STEPS = 4096
# (shape) So many lags around the rough period are tried. With fewer, the coarsest scale could miss the true one.
LOCK_LAGS = 48
# They reach at most this share from it, or half of a period could be taken.
LOCK_REACH = 0.25
# Their misfits remember so many periods. With more, a gait that quickens would be lost.
LOCK_PERIODS = 3.0
# Summer time moves a clock by at least so many seconds. A single step that is out by less may be jitter.
SHORTEST_CLOCK_CHANGE = 1800.0
# A period this near to a whole number is that number, or noise would blur a machine's sharp edges.
NEARLY_WHOLE = 0.15
# The share of a new cycle in the slow profile. With all of it, the last cycle's noise would be forecast.
CYCLE_RATE = 0.2
# The present misfit is taken over this share of a period. Over a whole one, a slip would be noticed a cycle late.
SLIP_SHARE = 0.15
# Up to this many usual misfits are no slip, or noise would keep switching the cycle off.
TOLERATED_MISFITS = 2.0
# A further misfit of this share of the quantity's deviation is a full slip. At 1, half of a cycle would never be.
FULL_SLIP = 0.5
# The usual misfit remembers so many periods, or a slip would soon be usual.
MISFIT_PERIODS = 5.0

# ---- Drivers

# A told value is unheard of if it is this share of a driver's range beyond that. At 0, each warm spring day would be.
UNHEARD_OF = 0.1
# A driver counts as at most so many deviations from its usual, or the first downpour would be a thousand drizzles.
MOST_DEVIATIONS = 6.0
# The regression on drivers remembers so many days, or steps if that is longer. Heating gives way to cooling in spring.
EFFECT_DAYS = 60.0
EFFECT_STEPS = 1500.0
# Its ridge is worth a day's readings, or so many if there is no clock. Neighbouring readings say much the same.
EFFECT_RIDGE_STEPS = 24.0
# It is solved once in so many readings, since that takes as long as many steps.
EFFECT_EVERY = 16

# ---- Looking ahead

# A sum is followed for so many horizons. After three, what is left could still be larger than its noise.
SUM_HORIZONS = 5.0
# About the most points at which the way there is looked at, or a step's cost would grow with the horizon. A value needs
# only its drivers' way.
PATH_POINTS = 96
DRIVER_POINTS = 24
# (shape) A driver's way there is averaged with weights that fade over these shares of the horizon: back from its end,
# or for a sum on from now. The last value alone would serve a lamp, but not a room, which warms slowly.
DRIVER_SPANS = (0.001, 0.15, 0.5, 2.0)
# The logarithm of their change from one point to the next is at most this, or it would overflow.
MOST_FADING = 30.0

# A future is read this share of a step late, or a clock that jitters would often get the value before.
TOLD_LEAD = 0.25

# ---- Limits

# A value is a floor once it has been read so many times, on so many separate visits, and never passed. Any signal has
# a lowest reading, and a coarse one rests there.
LIMIT_HITS = 20
LIMIT_VISITS = 3
# It must also have stood for so many horizons, or each step of a slow descent would be taken for the floor.
LIMIT_HORIZONS = 5.0
# And for this many times as long as the last floor that was passed, for a descent that is slower still.
LIMIT_OUTLASTS = 2.0
# A lowest reading that is no floor is forgotten after so many, or one glitch would hide the real floor for ever.
LIMIT_MEMORY = 2000
# After so many readings with none below 0, a subject is taken to be an amount. Before, it may just have begun high.
READINGS_FOR_SIGN = 50

# ---- Meters

# A meter has moved so many times, and has risen so many times running if it only rises. Any signal may, a few times.
METER_MOVES = 20
# Its drift is this share of its whole travel. With more, a totaliser that jitters while it idles would be none.
METER_DRIFT = 0.6
# It is also this many times its largest move, or an office would be a meter on its first morning.
METER_LEAPS = 4.0
# A move the other way of over this many usual ones is a reset.
RESET_MOVES = 10.0
# Regular resets within so many days, or with no clock within the longest cycle, are a rhythm of the level itself.
RESET_DAYS = 8.0
# Resets are regular where the times between them differ by at most this share, as months do.
RESET_MARGIN = 0.12
# And a counter rolls over where their levels differ by at most this share of the way between two.
RESET_LEVEL_MARGIN = 0.02
