"""Every number of the lag regression that can be tuned, each with what goes wrong without it."""

# The terms.

UNEVEN = 0.05
"""Steps whose lengths vary by less than this share count as even. A clock's jitter would only add terms."""
SINGLE_LAGS = (4, 32)
SINGLE_LAGS_IN_ALL = 128
"""Bound the single steps of each channel, and those of all. With few, resonances are blurred; with many, fits are
slow."""
GROWTH = 1.3
"""Each older window ends this many times further back. Single steps all the way would follow the noise."""
AROUND_DELAY = (-8, -4, -2, -1, 0, 1, 2, 3, 4, 6, 8, 12)
"""The edges of the windows around a dead time. A wide window there would smear the moment when an action arrives."""
KNOTS = 9
"""Of a core's hinges. Fewer would miss where a signal saturates."""
FEW_CHANNELS = 3
MOST_PRODUCTS = 84
"""With more channels only present values are multiplied, and with more products only powers are tried. A fit's time
grows with the square of the terms."""
ROWS_FOR_SCALES = 2048
"""Bounds the rows on which windows are scaled, and so the time of that."""
LEAST_SPREAD = 1e-9
"""A window that varies less is rounding, which scaling would blow up."""

# Inputs and dead times.

MOST_READINGS = 6
"""Bounds the readings that an output depends on, and so its terms."""
ROUGH_WINDOWS = (0, 1, 2, 8, 32)
ROUGH_TERMS = 24
ROWS_FOR_INPUTS = 8192
"""The edges of the windows, the terms and the rows of the regression that chooses them. More would take long."""
INPUT_SIGNIFICANCE = 5.0
"""A term's t² must pass this plus 2·log(candidates), since among more terms more are significant by chance."""
WHITENING_LAGS = 8
"""A series is first predicted from so many of its own steps. Slow series correlate at every lag."""
DELAY_SIGNIFICANCE = 5.0
"""In standard errors. The best of hundreds of lags often reaches 3 by chance."""

# Drives.

FOLLOWS = 0.2
"""A reading settles where the actions put it if they and its own value leave less than this share of what they leave
alone."""
NEAR_REST = 0.25
LEAST_RESTING = 0.02
"""A drive must have been within so many deviations of 0 for this share of the steps. What rest does would otherwise be
a guess."""
DRIVEN_GAIN = 0.98
MOST_DRIVEN_TERMS = 256
"""Driven terms are tried only where their plainest leave less than this share of what linear terms do, and where they
are few. Every plant's fit would otherwise take twice as long."""
DRIVEN_KNOTS = 3
"""Of each reading's hinges. More predict no better, and take longer."""
DRIVEN_PRIOR = 0.05
"""Of a driven term's weight. They are many, and with more every plan would be in doubt."""
DRIVEN_STEPS = 16
"""Driven terms are judged on the first steps of the replays. Later on, any path has lost its way, and one that falls
back to the mean whatever is done would win."""
LARGE_STEP = 0.95
"""A reading's last step counts up to this quantile of its size. A range finder that passes an edge jumps."""
PACE_STEPS = 8
"""A pace is fitted to the errors of so many steps together. Those of one are mostly a sensor's noise at rest."""
PACE_ROUNDS = 3
LEAST_PACE = 0.02
"""The rounds of its reweighting, and the least error that a row is expected to have, or a few would decide."""

# Scales of the noise.

SCALES = 2
"""Bounds those of a reading. Noise that grows with one cause and with another needs both."""
SCALE_BINS = 16
ROWS_PER_SCALE_BIN = 32
"""With fewer bins, a noisy extreme would be averaged away. With fewer rows, a bin's size would be mostly chance."""
OUTERMOST_ROWS = 8
"""Each end has a bin of so many. A short log's few steps in a rough regime would be lost among the calm ones."""
SCALE_SIGNIFICANCE = 5.0
"""In standard errors. With less, the best of many causes would often pass by chance."""

# Where errors lean.

LEAN_BINS = 48
"""Several lie between two hinges. With fewer, the peak of the error at a kink would be averaged away."""
LEAN_STEPS = 32
"""Errors are summed over so many steps, to show how they hang together. A slow hidden load would pass for a lean."""
LEAN_SIGNIFICANCE = 4.5
"""In standard errors. With less, the best of many bins and channels would often pass by chance."""

# The rivals.

FOLDS = 4
ROWS_PER_BLOCK = 512
MOST_BLOCKS = 16
"""Rows go to the folds in blocks. A replay from a short one would run on into rows that its model has seen, and one
block for each fold could hold out all of a stream."""
REACHES = (4, 16, 32, 256)
"""How far back a rival may look, from now and from a dead time."""
ROWS_PER_REACH = 8
LEAST_REACH = 16
"""No window reaches further than the rows over this, unless that is very short. It would hardly vary."""
ROWS_PER_SKIPPED = 32
"""The first steps of a run lean on a past that is only assumed. One in so many is passed over, up to the reach."""
ROWS_PER_TERM = 4
"""A rival with fewer rows for each term is not tried, since it could win only by luck."""
LARGEST_WEIGHT = 0.3
RIDGES = (10.0, 100.0, 1000.0)
"""The deviation of the ridge's prior, in typical changes, and the stronger ridges that are tried. Without any, terms
that nearly repeat each other would get huge weights."""
RIDGE_OF_SORT = (1.0, 10.0, 30.0, 30.0, 100.0)
RIDGE_LAG = 4.0
"""Terms that bend, or look further back than this, are held back more. Rivals with many of them would otherwise be
unstable, and never be chosen."""
ROWS_IN_ALL = 131_072
LEAST_ROWS = 2048
"""Bound the rows of all regressions together, where outputs have unlike inputs, and so a fit's time."""
MOST_WILD = 0.01
WILD = 8.0
WILD_SHARE = 0.3
"""A row is not fitted if its error is so many times larger than all but the largest few, as normal errors never are. It
must also be this share of its step, since a rare large step teaches much, even if it is missed by more."""
MOST_STOPPED = 0.25
"""Rows at a reading's floor or ceiling are not fitted either, unless they are this share. Too few would then be
left."""
REPLAYED_STEPS = 64
REPLAYS = 128
"""Rivals are judged on so many stretches of this length. One step alone would not show errors that add up."""
ROWS_PER_REPLAY = 8
"""In a short log there are fewer stretches, since they would all be much the same one."""
LEAST_GOING = 1 / 8
"""A replay stops when less than this share of its stretches go on, or a few would decide the score."""
EXACT = 1e-6
"""An error below this share of a reading's spread is rounding, and would decide between exact rivals."""
MARGIN = 0.02
"""What a refinement, or e times as many terms, must take off the logarithm of the error. Luck would otherwise
choose."""
ROUNDS = 2
"""Bounds the refinements, and so their time."""
REFINED_STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
"""The steps of a replay that become rows of a refinement. Those between would say much the same, and take long."""
FEEDBACK_SIGNIFICANCE = 4.0
"""In standard errors. With less, chance would often deny a plant in open loop its refinement."""
NUDGE = 1e-6
"""Small enough that the response to it is linear."""
SHORT_PAST = 1.3
"""A stream has enough of a past once errors are at most this many times those with all of it."""

MOST_PAST_NUMBERS = 2**22
"""Bounds the pasts of the paths that are under way at once, and so their memory."""

# The doubt. Priors are in typical changes of an output, for one deviation of a term.

DRAWS = 16
"""With fewer, the doubt along one direction would be off by more than a fifth."""
PRIOR = 3.0
"""For what is told. With less, a controller's valve would seem to be known to do little."""
PRIOR_LAG = 16.0
"""Beyond about this lag a window's prior falls. Hundreds of weights that might each be large would leave every plan
in doubt."""
MIXED_PRIOR = 0.3
"""For the product of a reading and what is told."""
BEND_PRIOR = 0.005
BEND_SHARE = 0.2
"""For a bend in a reading's effect, which may also be this share of that effect. With more, holding any action for long
would be doubted, since it leads beyond the readings seen."""
BY_CHANCE = 1.5
"""A bend may also be as large as those that the data show, less this many times what noise would show."""
FAR_BEYOND = 2.0
FAR_PRIOR = 0.5
"""So many widths beyond a reading's range anything may happen, such as a tank that overflows."""
BINS = 12
HOLDS_PER_BIN = 24
"""A novel action is sought in so many bins of each input. In one that saw fewer changes of action, a gap may be
chance."""
CHANCE_GAPS = 4.0
"""A continuous action may lie beyond those of a bin by so many of the gaps between them. Some new one always would."""
MOST_EVIDENCE = 8192
"""More rows count only as so many. No terms fit a plant exactly, and a long log would leave no doubt about them."""
BENT_EVIDENCE = 1024
CLEAR_BEND = 0.25
"""Or so many, where bends explain more than this share of the noise. What is left there is partly curves that the terms
miss, which do not average out, and intervals would be too narrow in states that are seldom seen."""
NEEDLESS_SHARE = 0.25
"""What is left of the doubt from terms that an output is seen to do without. That the heater might just warm the
weather would otherwise put every answer in doubt."""
LEAST_SURPRISES = 10.0
ALONE_SIGNIFICANCE = 4.0
"""For that, an action's surprises must sum to so many of its variances, or a controller's valve would seem to do
nothing; and all effects together must be within so many standard errors of 0."""
LEAST_NOISE = 3e-3
"""In typical changes. For an exact plant, the posterior could otherwise not be computed, and rounding would count."""
SLOPE_RIDGE = 1e-3
"""For each row, in finding a reading's effect. Readings that nearly repeat each other would seem to have huge ones."""
