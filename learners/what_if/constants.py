"""Every number of the what-if learner that can be tuned, each with what goes wrong without it.

Those that turn evidence into an interval and a doubt are in `gvf.learners.scoring`. Those marked "stored" shape the
arrays of a snapshot, so changing one takes a migration.
"""

TINY = 1e-300
"""Added to a divisor, where something that never varies would otherwise give NaN."""
LEAST_SPREAD = 1e-100
"""The same, where the quotient is then squared or summed, and so needs more room."""

# Which GVFs share their work.

SHORT_HORIZON = 64
"""Questions that look no further get rollouts of their own. Beside a long one, they would get few."""
TIME_CONSTANTS = 4
"""A discounted sum is taken to look this many times 1/(1 − γ) ahead. Its rollouts end at about that length."""
MOST_REGRESSIONS = 16
"""Bounds the regressions of one rollout group, and so their time. Further questions share one."""

# What a fit may spend. Its *effort* is the number of real steps that pass while it runs. Spending more makes them wait.

SPAN_PER_REGRESSION = 4
"""Each further regression lengthens the model's spans by this many rows, since it takes time however few they are."""
SHARING = 0.75
"""Each of n rollout groups gets the effort over n to this power. At 1 each gets little, and at 0 their times add up."""
IMAGINED_STEPS = 768
"""For each unit of effort. It bounds the time of long rollouts."""
STEP_COST = 0.75
GVFS_PER_STEP_COST = 100
OUTPUTS_PER_STEP_COST = 8
TERMS_PER_STEP_COST = 100
"""Scoring so many GVFs, drawing so many readings, or weighing so many lags takes about as long as the rest of an
imagined step. Without these a wide horde would overspend."""
ROLLOUTS = 16
"""For each unit of effort. It bounds the time of the regressions where rollouts are short."""
LEAST_ROLLOUTS = 64
"""Fewer would leave each member of the model too few. So many are also run first, to see how long a rollout takes."""
MOST_ROLLOUTS = 16_384
MOST_RETURNS = 2**20
"""Bound a group's rollouts, and those times its GVFs, and so a fit's memory."""
HORIZON_PER_EFFORT = 8
LEAST_HORIZON = 64
MOST_HORIZON = 4096
"""Bound the steps of one rollout. One that waits for an event that never comes would not end."""

# Rollouts.

NEGLIGIBLE_WEIGHT = 0.02
"""A return is cut off once its discounts come to less. Most of the time would otherwise go to its faint tail."""
LEAST_OPEN = 0.8
"""Finished rollouts are carried along until less than this share is open. Dropping them copies all the others."""
LARGEST_RETURN = 1e100
"""A larger one counts as not valid, since sums of its square could overflow."""
ROLLOUTS_PER_REPEAT = 8
"""One rollout in so many starts where another does. Without such repeats, a poor regression would look like noise."""

# Policies that are imitated.

IMITATED_ROWS = 4096
"""A policy that is being learned moves on, so older steps would mislead."""
IMITATING_TREES = 8
"""A rollout draws one of these at each step, so that no one tree's mistakes trap it."""
IMITATION_PENALTY = 1e-6
"""For each row, the ridge penalty of an imitation's slopes. With inputs that repeat each other there is no solution."""

# Replays.

REPLAYS = 256
REPLAYS_PER_EFFORT = 2
"""Bound the stretches that are replayed, and so their time."""
ROWS_PER_RECENT = 4
LEAST_RECENT_ROWS = 1024
"""They start in the latest quarter of the rows, or in this many. Older ones would hide that the plant has changed."""
DRAWS = 4
"""Each is imagined this many times. With one draw, the model's own noise could not be told from its bias."""
REPLAYED_HORIZONS = 2.3
LONGEST_REPLAY = 256
"""A replay lasts so many of a GVF's mean horizons, up to this many steps. Logged actions answered what really happened,
so they suit an imagined path less the longer it gets."""

# The regression.

CENTRES = 256
"""Bounds the kernels, and so the time of every answer. Stored."""
CENTRE_ROWS = 4096
"""Bounds the states that centres are picked from, and so the time of picking."""
LEAST_UNCOVERED = 1e-6
"""Picking stops once the states' squared distances to the centres sum to less. Further centres would be repeats."""
ROLLOUTS_PER_CENTRE = 4
"""With fewer returns for each centre, the regression would follow their noise."""
FULL_REGRESSION_EFFORT = 400
FEWEST_CENTRES = 8
"""A regression with every centre takes about this effort, and its time goes with their cube. With less effort it gets
fewer centres. `FEWEST_CENTRES` are added to that number, since it could otherwise be 0."""
BLOCK_ROWS = 512
"""Kernels are computed for this many states at a time. All at once would take far more memory."""
LENGTH = 0.3
"""A kernel's length, in standard deviations of the state. A longer one blurs edges, and a shorter one leaves gaps."""
PENALTY_POWERS = (-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0)
"""The powers of ten that are tried as the ridge penalty. No one strength suits both noisy and noiseless returns."""
FREEDOM_COST = 1.4
"""Each degree of freedom counts this many times, since plain generalised cross-validation tends to overfit."""
CONSTANT_PENALTY = 1e-4
KERNEL_PENALTY = 1e-6
"""Added on the diagonal, so that the equations can be solved even where two centres coincide under the metric."""
SLOPE_SCALE = 3
LEAST_IMPORTANCE = 0.1
"""A slope's penalty is 1/(scale × its column's importance)². With an importance of 0 it would be infinite."""

# The regression's metric.

METRIC_TREES = 2
METRIC_ROWS = 8192
METRIC_GVFS = 16
"""Bound the trees that find the metric, their rows and their targets, and so their time."""
METRIC_SIGNIFICANCE = 20.0
METRIC_LEAF = 2
"""What a split of those trees needs. Splits on the returns' noise would give weight to every column."""
LEAST_GAIN = 0.01
MOST_IN_METRIC = 12
"""A column needs this share of the best one's gain, and a place among so many. In more dimensions all states are far
from all centres."""
GAIN_POWER = 0.25
"""A column's weight is its gain to this power. By plain gains, the best column would leave the others next to none."""

# Evidence.

CELLS = 64
"""Bounds the cells, each of which has its own interval and doubt. Stored."""
ROLLOUTS_PER_CELL = 64
"""With fewer on average, a cell's quantiles would be mostly noise."""
MOST_IN_CELL = 400
MOST_OVERALL = 1600
"""Bound the returns that are sorted for the quantiles of one cell, and of all states, and so the time of that."""
REGIONS = 4
"""Members are compared in this many regions of states. Over all states, differences of opposite sign would cancel."""
STANDARD_ERRORS = 2
"""A mean counts only for what it exceeds so many by. Noise alone would otherwise often raise a doubt."""
BIAS_SPREADS = 2
"""Bias is scaled down where real returns vary more than this many times as much as the answers do. The behaviour's
errors would otherwise swamp the answers of a policy that keeps things steady."""
BEHAVIOUR_SHARE = 0.5
"""An error is set beside the answers' spread, or this share of the behaviour's returns' if that is more. "Where will it
settle?" has one answer in all states, and would always be doubted."""
ROLLOUTS_PER_DOUBTED = 8
"""One start in so many is rolled out again with a twin. With fewer, a cell's doubt would be mostly noise."""
OVERALL_DOUBTED = 8
"""A cell's doubt also has so many twins' worth of that of all states, for the same reason."""
NEGLIGIBLE_DOUBT = 0.3
"""A doubt below this share of the answers' spread is let pass. An exact model would otherwise be doubted for a
trifle."""
SHORT_PASTS = (0, 1, 2, 4, 8, 16, 32, 64, 128)
SHORT_PAST_ROWS = 128
SHORT_PAST_ERROR = 0.3
"""The ages at which, and the states on which, it is measured how far a missing past moves answers. If that is more than
this share of an interval's reach, the interval would no longer hold."""

# Answers away from the states seen. Distances along a column are in widths of its range.

FAMILIAR_FACTOR = 1.25
FAMILIAR_MARGIN = 0.2
"""A state is familiar up to factor × d + margin from the centres, where d is the furthest that any rollout began.
Rollouts begin in a sample of the states, so a usual state may well be a little further out."""
FURTHEST_VALUE = 20.0
FURTHEST_MEMORY = 1.0
"""How far outside its range answers follow a column. A memory may hardly have varied, so its weight is mostly noise."""
OVERSHOOT = 2.0
"""For each width that a state is outside, an answer may leave the returns seen by this many of their widths. With 0 it
could not follow a trend, and with no limit a poor slope would run away."""
LIKELIER_FAULT = 10.0
"""From here on a reading is more likely a fault than a state, and answers keep within the returns seen."""
RELIED_ON = (0.02, 0.25)
"""An answer relies on a value that moves it by more than its own error, kept within these shares of its spread. A
useless value has some weight too, which would pass for reliance in a nearly exact fit."""

CHANCE_MOVED = 0.1
"""A chance has no interval for a `future` to take it out of, so it is weak once that would move it by this much."""
