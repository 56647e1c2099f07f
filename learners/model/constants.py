"""Every number of the model that can be tuned, each with what goes wrong without it.

A *row* is one stored step, and all times are counted in rows. Those marked "stored" shape the arrays of a snapshot, so
changing one takes a migration.
"""

TINY = 1e-300
"""Added to a divisor or under a logarithm, where a signal that never moves would otherwise give NaN."""
HUGE = 1e300
"""Stands in for infinity, where scores must still be compared or averaged."""

# What is kept.

MOST_ROWS = 32_768
MOST_NUMBERS = 2**21
"""A fit learns from at most this many rows, and values in all, since its time and memory grow with both. Stored."""
MEMORY_SPANS = (1.0, 3.0, 8.0, 20.0, 60.0, 200.0)
"""The time constants of a state's running sums. A lag much longer than the last cannot be learned. Stored."""
LEAST_REACH = 32
LONGEST_REACH = 256
MOST_REMEMBERED = 8192
"""Bound the steps that the model looks back, and those times the values, and so each stream's memory. Stored."""
RECALLED = 64
"""Bounds the windows of the past that an answer depends on, and so its time. Stored."""
SHARE_WITHIN_DELAY = 0.75
PAST_DELAY = 8
"""This share of an action's windows lie evenly up to so many steps past its dead time. Wide ones would blur the steps
that are still on their way."""
MOST_STORED = 2**53
"""A damaged count of rows is cut to this, so that sums of counts cannot overflow."""

# Many streams.

SLOTS = 128
"""Bounds the streams that are stored at one time, so that each has a run as long as the longest reach. Stored."""
SLOT_RUN = 512
"""After so many steps a stream gives way to one that waits, or the first to come would be the only ones learned."""
SILENT_GAPS = 4
GAP_FADING = 0.99
"""A slot is free once unused for so many of the asking stream's gaps between steps, of which it remembers the longest
for a while. Streams that send in batches, or at random times, would otherwise cut each other's runs short."""
TRAITS = 3
"""Bounds the ways in which streams may differ. Each multiplies the terms. Stored."""
LEAST_FOR_TRAITS = 128
"""A stream with fewer rows gets no traits, since they would follow its noise. Stored."""
LEAST_KNOWN_SHARE = 0.5
"""Traits need this share of the rows to be from such streams, since the others are then not learned from."""
LAGS_FOR_TRAITS = 2
"""A stream's own regression looks no further back. A longer one would adapt to an offset, and so hide it."""
ROWS_LIKE_OTHERS = 4
"""It also has so many rows' worth of all streams. An action that it never varied would otherwise get any weight."""
UNLIKE_STREAMS = 3.0
"""Streams' weights must differ by this many times the variance of chance, or each fit would be run twice for
nothing."""
POWER_ROUNDS = 8
"""With fewer, a trait would be the direction of one odd stream and not of them all."""
TRAIT_GAIN = 0.15
"""What traits must take off the logarithm of some reading's error. They make every new stream `weak` for a while."""

# When fits run. A fit's *span* is the number of rows between its start and its taking over.

FIRST_ROWS = 64
"""The first fit starts here. Fewer rows could not be split into the folds that test a model."""
LEAST_SPAN = 32
"""Even the smallest fit takes some time, so with shorter spans steps would wait for fits more often."""
MOST_SPAN = 4096
"""Longer spans would leave a plant's changes unlearned for too long. Stored."""
ROWS_PER_SPAN = 4
"""A span is the rows so far over this. A fit to only a few more rows would repeat the last."""
EARLY_ROWS_PER_SPAN = 2
EARLY_SPAN = 256
"""A small fit costs nearly as much as a larger one, so early spans grow faster, up to this."""
SPAN_GROWTH = 2
"""A span is at most this many times the last, or a fit that was hurried would be served for long."""
FEW_SIMULATED = 4
SPAN_PER_SIMULATED = 128
"""Each simulated signal beyond a few lengthens the spans by so many rows, or a robot would wait for a wide model."""
MOST_EFFORT = 2
"""A hurried fit does the work of at most this many of its spans, or steps would wait long for it."""
HURRY = 4
"""While answers are missing or stale, fits come this many times sooner, or they would stay so for a whole span."""
WORTH_HURRYING = 1.5
"""A fit is given up only for one this many times shorter. Otherwise hurrying again and again would serve none. With
less, `schedule.longest_service` and so the stored ring would have to grow."""

# How the rows are split.

FOLDS = 8
MEMBERS = 8
"""Each member learns from half of the folds. `experience.HALVES` is written for eight of each."""
FOLD_BLOCKS = 64
"""Rows go to the folds in this many blocks. Neighbours are alike, so row by row a test would flatter the model."""
LEAST_ROWS = 2 * FOLDS
"""With fewer usable rows there is no fit, since a fold would have a single row or none."""
LEAST_PRESENCE = 0.5
"""A value is left out unless more than this share of the rows have it, since the rows that lack it would be lost."""

# What a reading is like.

FEW_LEVELS = 32
"""Whole numbers in a range no wider are more often places or modes than measurements, and a line through them errs."""
LEAST_AT_STOP = 8
LEAST_VISITS = 3
PILED_UP = 3
"""A reading has a stop where so many values are at one extreme, on so many visits, and so many times as many as at the
next level. Imagined readings would otherwise go through it. A coarse reading repeats its extremes without one."""
FURTHEST_READING = 8.0
"""In widths of the range seen, how far a reading may be imagined beyond it. An unstable fit would overflow."""
ROUNDING_MARGIN = 1e-6
"""Whole numbers are rounded at random. Without this margin, a rounding error could move one that should stay."""

# The smooth map.

MOST_TERMS = 24
"""For each reading, beside its offsets. It bounds the time of a fit and of an imagined step. Stored."""
ROWS_PER_TERM = 8
"""With fewer rows for each term, an early fit would follow the noise."""
MOST_PRODUCTS = 100
"""If there would be more products of two columns, none is tried: a fit's time grows with the square of the terms."""
TERM_SIGNIFICANCE = 5.0
"""A term's t² must pass this plus 2·log(candidates), since among more terms more are significant by chance."""
STAYING_SHARE = 0.9
"""A term leaves only below this share of its threshold, or one on the edge would enter and leave by turns."""
SWEEPS_PER_TERM = 4
"""Bounds the steps of a stepwise regression, which could otherwise cycle."""
COLLINEAR = 1e-9
"""A term that the others explain to within this share of its square is left out, since its weight would be rounding."""
LEAST_UNEXPLAINED = 1e-12
"""The share of a target's squares that always counts as left. After an exact fit, the rest is rounding or 0."""
LEAST_LEFT_BY_TERM = 1e-6
"""Likewise, the share that one term leaves of what was left before it, so that its t² stays finite."""
BLOCK_ROWS = 512
"""Terms are computed for this many rows at a time. All rows at once would take far more memory."""
LANES = 64
"""The map is evaluated for this many states at a time, so that they stay in the processor's cache."""

# The trees.

TREE_ROWS = 16_384
"""Bounds the rows of one member's trees, and so their time and memory. The held-out ensemble has half as many."""
TREE_MEMORIES = 8
"""Bounds how many of a state's running sums a tree may split on. Each further column slows its growth."""
SPLIT_SIGNIFICANCE = 24.0
"""The likelihood-ratio statistic that the best of many useless splits seldom reaches. Trees would split on noise."""
BINS = 16
"""Bounds the thresholds that are tried for each input of a node, and so the time of a split."""
JUDGED_ROWS = 4096
"""A split is chosen on at most this many of a node's rows, or the top of a large tree would take long."""
LEAST_TO_SPLIT = 3
"""Any split explains two rows exactly, so they cannot test one."""
LEAST_VARIANCE = 1e-14
"""Targets come in units of their spread, so less than this is rounding, and a tree would split on it."""
LEAST_RANGE = 1e-200
"""An input with a narrower range counts as constant, since the scale of its bins could overflow."""

# Which signals matter.

FEW_INPUTS = 5
"""So few are all kept. They do little harm, and a test might miss one that matters only together with another."""
LEAST_FOR_RELEVANCE = 4 * FOLDS
"""With fewer rows all inputs are kept, since the test would miss those that matter."""
RELEVANCE_ROWS = 20_480
RELEVANCE_TREE_ROWS = 16_384
"""Bound the rows that the test looks at, and those of its trees, and so its time."""
RELEVANCE_LEAF = 4
"""The fewest rows in a leaf of those trees. An input that only sets one odd row apart would seem to matter."""
NOTABLE = 0.005
"""The share of a variance that an input must explain. Among many rows, even a trifling effect is significant."""

# Choosing a structure. Errors are compared by their logarithms, so a gain of 0.05 is about 5%.

PILOT_ROWS = 4096
REPLAYS = 512
"""Bound the rows of a pilot's trees, and the stretches that it replays. A fit tries many pilots."""
HORIZONS = (1, 2, 4, 8, 16, 32, 64)
"""The steps at which a replay is scored. One step alone would not show errors that add up."""
ROWS_PER_REPLAYED_STEP = 16
"""A replay is no longer than the rows over this, or its stretches would all be much the same one."""
LEAST_GOING = 1 / 8
"""A replay stops when less than this share of its stretches go on, or a few would decide the score."""
GOOD_ENOUGH = 0.1
"""This share of a reading's real change is added to its error. Halving a tiny error would otherwise count in full."""
LEAST_TO_CHOOSE = 128
"""With fewer rows the plainest structure stands, since luck would choose among the others."""
CLEAR_GAIN = 0.05
"""What a richer structure must gain, or luck would often choose it."""
MEMORY_GAIN = 2 * CLEAR_GAIN
"""With a memory, a prediction also depends on how the stream got where it is, so that takes more."""
FEEDBACK_GAIN = 0.5
"""What the ensemble must gain in replays under a controller, where it predicts single steps clearly worse. It can
replay better just by knowing the controller's habits, and is then far off under any other plan."""
SINGLE_STEPS = 2048
"""Bounds the steps on which that is found, and so the time."""

CLOSE_ENOUGH = 0.02
"""As `GOOD_ENOUGH`, between the lag regression and the ensemble. With more, a resonance would stay with the trees."""

# Finding, in a fit, that the plant has changed.

LEAST_WINDOW = 256
"""A change is sought only where this many rows follow it. Fewer are too few to fit and test a model on."""
CHANGE_BLOCKS = 64
"""Errors are summed in at least this many blocks, whose scatter measures their noise."""
CHANGE_SIGNIFICANCE = 16.0
"""A shift's z² must pass this plus 2·log(sums tested), or a steady plant would often be tested for a change."""
ROWS_PER_TESTED = 3
"""The last third of the rows since a change are kept for the test. The halves of a short window are too much alike."""
CHANGE_GAIN = 0.2
"""What the latest rows alone must gain. A plant in another part of its range is always a little better fitted by
those."""
LUCK = 6.0
"""What a gain over n rows can owe to chance, times √n. Without it, a short test would throw good rows away."""
DRIFT_GAIN_SHARE = 0.2
"""A drift needs only this share of the gain. It keeps all the rows, so less is lost if it is mistaken."""
TRIES_TO_KEEP = 40
LONG_WINDOW = 4096
"""Rows are not dropped if that leaves an action with fewer tries, unless a long window remains. That an action has not
been taken lately is no reason to forget what it does."""
DRIFT_AHEAD = 2
"""Paths take place up to this many times a fit's effort after its start, since a drift may go on while it is served."""

# A sensor's noise.

LEAST_PAIRS = 100
NOISE_SIGNIFICANCE = 4
"""Successive errors must be correlated by this many standard errors, over so many pairs. By chance alone, some of the
plant's own noise would be averaged away."""
LARGEST_ERROR = 3
"""Errors are clipped to this many times their median size, or one spike and its return would decide the correlation."""
AVERAGED_ROWS = 12
"""A sensor's share of a residual is the mean of this many rows. Drawn in full, it would add up to a random walk."""

# Noticing between fits that a stream is unlike the model.

REVIEWED_STEPS = 128
"""Errors are summed over this many steps. Single errors are too noisy, and too much like their neighbours. Stored."""
REVIEW_EVERY = 64
"""A review takes as long as some tens of steps, so doing it oftener would slow them. The sentry calls for others."""
LEAST_REVIEWED = 16
"""Fewer steps than this are not judged, since one or two errors would decide."""
MOST_WATCHED = 16
TERMS_PER_WATCHED = 320
MOST_CAUSES = 4
"""Bound the readings that are watched, their terms and the actions tested, and so the monitor's time. Stored."""
LEAST_STRETCHES = 4
"""Fewer do not show how far a sum varies by chance, so nothing is watched."""
ROWS_PER_UNTESTED = 4
MOST_UNTESTED = 2048
"""A fit's latest rows, one in four up to this many, set no scale. A change in them would otherwise hide itself."""
LARGEST_USUAL_Z = 3
"""The scale is widened until no earlier stretch is further out, or a plant's usual rare events would raise alarms."""
HARMLESS_SHIFT = 0.02
"""This share of the predicted steps counts as noise, or on a noiseless plant any trifle would raise the alarm."""
LARGEST_REVIEWED_ERROR = 6.0
"""In usual errors. One glitch and its return must not raise the alarm."""
ALARM = 4.5
LARGEST_SIZE = 2.0
"""The z that raises it, and the errors' mean size over the largest of any earlier stretch. With less, a plant that has
not changed would often be said to have."""
RARE_ERRORS = 0.001
WILD_ERROR = 2.0
"""One step alone is doubted if it is off by so many times more than all but this share of the log's. A sensor that has
jumped would otherwise be believed until its errors had added up. Such a step raises no alarm."""
JOLT_STEPS = 4
"""It is doubted for so many steps. While the jump is among the regression's latest lags, it can hide its own errors."""
UNEASE_STEPS = 8
LARGEST_UNEASE = 1.25
"""The sentry's errors are averaged over about so many steps, and may come to this many times those of any short stretch
of the log. With less, a steady plant would often be reviewed for nothing."""
UNEASY_REVIEWS = (3, 6, 9, 12, 16, 24, 32, 48)
"""After that, a stream is reviewed at these steps, and then as usual for a while. One that is just a little
noisier than the others would otherwise be slow for good."""
CHANCE_SIZE = 1.0
"""Over the root of their count, the share by which errors' mean size is often off. Without it, a choice would be timid
where a stream's latest errors happened to be large, and bold where a rare regime's happened to be small."""

# Plans.

BAND_REPLAYS = 256
LONGEST_BAND = 1024
ROWS_PER_BAND_STEP = 8
"""Bound the stretches from which bands are measured, and their length. Longer ones would all be much the same one."""
BAND_DRAWS = 4
"""Where paths are random, each stretch is imagined this many times, to tell their noise from the model's errors."""
AS_GOOD = 1.25
"""The regression's errors show where the noise is larger, unless they reach so many times further than the ensemble's.
At 1, a rough regime would be overlooked whenever the ensemble was luckier."""
STEEP = 1.5
"""A band widens at the values where errors reach so many times further than usual. With less, chance would often do
that."""
POOR_SHARE = 1.1
POOR_STEPS = 4
"""Errors of this many times a signal's spread, over so many steps, are worse than a constant's. At 1, or on single
steps, a signal that is pure noise would be so by turns."""
SETTLED_GROWTH = 1.15
LEAST_TO_SETTLE = 64
"""Errors have settled if they grow by less over the last half of so many steps. A random walk's grow by half."""
PLAN_PATHS = 128
DOUBTED_PATHS = 4
"""Where paths are random: those of a plan, and those that have twins. With fewer, its curve would be visibly rough."""
MOST_PLAN_PATHS = 2048
PLAN_BLOCK = 16
"""Bound the paths and the steps whose values are held at once, and so the memory."""
NEGLIGIBLE_DOUBT = 0.2
GRAIN_OF_WHOLE = 0.5
"""A doubt below this share of a signal's spread, or this much of a whole number, is let pass. A model with next to no
error would otherwise be doubted for a trifle."""
RELIED_ON = 0.25
"""A curve relies on readings that can move it by this share of its band. Every input has some weight, even if
useless."""

# Choices.

LONGEST_CHOICE = 512
"""Bounds the steps of the replays' errors that are kept, and so their memory."""
LEAST_TRIES = 10
"""A discrete action that was taken less often is not chosen. A search would seize on one that had been lucky."""
STRAY_ACTIONS = 4
"""So many steps beyond a face of the tried actions do not move it, or one glitch would open up all in between."""
WIDEST_GAP = 0.15
"""A search does not go into a gap wider than this share of an action's range, such as that between shut and open."""
TRIED_GRID = 64
"""A candidate counts as tried up to the next of so many lines in an action's unit. With fewer, that would reach well
beyond what was tried."""
FACES_IN_A_QUARTER = 63
"""With fewer, a long thin band of actions would be taken for a much wider one."""
MOST_FACES = 256
MOST_PROJECTIONS = 2**21
"""Bound the slanted faces, unless there are many actions, and the steps that place them, and so the time of both."""
