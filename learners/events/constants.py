"""The event learner's tunable numbers, each with what goes wrong without it."""

# Sizes. These give stored arrays their shapes, so to change one takes a migration.

MOST_SIGNALS = 24
"""The trees see this many signals, and the rest only through TD. Otherwise memory and time would grow with each."""
MOST_TRENDS = 8
"""So many of those also have a trend. Without, a signal that is rising looks the same as one that is falling."""
SPEED_SPANS = (2.0, 8.0, 64.0, float("inf"))
"""Steps that the margin's speed is averaged over; the last is the whole wait. A short one is noisy, a long one lags."""
SLOTS = 32
"""Pending states of each stream. Without a limit, a wait that never ends would fill the memory."""
SAMPLES = 1536
"""The size of the reservoir. Without a limit, each tree would take longer to grow than the one before."""
TREES = 9
"""A single tree's answer would jump at each of its random cuts."""
NODES = 320
"""The most in a tree. Without a limit, a tree of noisy waits would have about as many nodes as samples."""
DIARY_DAYS = 21
DIARY_HOURS = 24 * DIARY_DAYS + 8
"""A stream's diary, with room for summer time. With under three weeks, no median could outvote a holiday."""
RULES = ((1, 1, False), (7, 1, False), (1, 5, False), (7, 3, False), (1, 5, True))
"""Which earlier days a wait is expected from: how far apart, how many, and whether only those of today's kind. Single
days follow a new timetable soonest, but repeat each accident. Weeks know each weekday, but are few."""
DISAGREEMENTS = (0.2, 0.7, 1.4, 5.0)
"""Ratios of the expected wait to the other answer, between which its share is learned apart. With one share, a single
holiday would cost the timetable all its say."""
SHARES = (0.0, 0.5, 1.0)
"""Those that it may get. Without the half, two noisy answers could not cancel each other's errors."""
DAY_PARTS = 6
"""Each has its own tails. With one pair, the misses would gather at the hours when the wait is least sure."""
WAVES = (1, 7, 14, 21, 28)
"""Cycles in a week, at which a rhythm is looked for. With the day's alone, two or three shifts would cancel out."""
TURNS = 4
"""Cycles may repeat after so many. With more, irregular ones would more often seem to by chance."""

# Inputs.

TREND_RATE = 0.25
"""The newest change's share of a trend. A single change would be mostly noise."""

# Extrapolation. The margin's rise must pass one of two bars, or noise would be extrapolated. Each is a multiple of
# the sum of its squared steps.

STRAIGHT_LINE_BAR = 0.9
"""The multiple is this times the number of steps, which is nine tenths of what a straight line reaches. Without this
bar, a clean ramp would need eleven steps."""
NOISY_LINE_BAR = 100.0
"""The multiple is this divided by the number of steps. Without this bar, a slow ramp that is read with noise would
never pass, as noise adds to every step."""
FEWEST_STEPS_TO_EXTRAPOLATE = 3
"""Any one step is a straight line, and two often are by chance."""
COMPARED_WAITS = 10.0
"""The two answers are compared over so many waits. Over all, the forest's poor start would count for ever."""
RELIABLE_ERROR = 0.2
RELIABLE_WAITS = 1.0
"""The approach counts once it has been this nearly right over so many waits. A random walk has approaches too."""
DISAGREEMENT = 2.0
"""It then answers where it is this many times its error from the other answer, as under a heavier load. Were it to
answer always, it would add its noise to the usual waits, which the forest knows well."""
OUTCOME_RATIOS = (1e-3, 100.0)
"""Bounds on outcome/answer in that comparison. One wild answer, or an outcome of 0, would decide it for a long time."""

# Answers and intervals.

MEMORYLESS_EVERY = 3
"""One tree in this many sees only the present state. The others would mislead about a state that has no known past."""
FARTHEST_ANSWER = 5000.0
"""Times the longest stretch watched. A margin that hardly moves, or a diverging TD, would give answers of any size."""
LEAST_SPREAD = 0.01
"""As a share of the answer. Where waits have never varied, an interval would have no width to be calibrated."""
LARGEST_SCORED_SHARE = 0.2
"""Of a wait, for one scored state. One that stands for a very long stretch would throw the interval to its limit."""
SCORED_WAITS = 2.0
"""States that span this many usual outcomes count as one wait. By the step, one long wait would decide the scores."""
FEWEST_ENDINGS_TO_CALIBRATE = 3.0
"""The first trees have seen too few waits to know their spread, and their misses would widen later intervals."""
SLOWEST_CALIBRATION = 0.3
"""The least rate at which the tails move. Without it, an old horde's intervals would no longer follow a change."""
CALIBRATION_SLOWING = 0.1
"""The tails move at 1/√(1 + this × endings), down to the rate above. At that alone, they would be slow to settle."""

LATEST_STEPS = 300.0
"""The forest's long answers are judged over so many steps. Over more, they would stay wrong for as many."""
FEWEST_LATEST_WAITS = 3.0
"""Or over so many waits, if that is longer. One wait that was short by chance would cut the next one's answers."""
UNRESTRAINED = 1.5
"""Times their mean outcome. That is noisy, and to cut at the mean itself would make all answers too short."""
FEWEST_WAITS_TO_RESTRAIN = 6.0
"""The answers in the first few came from trees that had seen almost nothing, and say little of the present ones."""
PROBES = 8
"""Past values of a faulty signal that are tried in its place. With fewer, all may lie on the same side of its cuts."""
RELIED_ON = 0.3
"""The answer relies on it if they move the answer by this share of its spread. Useless signals have a few cuts too."""

# Waits.

NEGLIGIBLE_DISCOUNT = 0.02
"""Below it, the present answer completes an outcome. With γ < 1, an event that never came would teach nothing."""
OUTCOMES_PER_DISCOUNTED_WAIT = 4.0
"""States so completed count as one wait when they span this many outcomes. Each as a wait, trust would come at once."""
CENSORED_AFTER = 4.0
"""Times the longest sampled outcome. If no wait were cut off, an event that stops coming would seem ever near."""
WAITS_PER_OVERDUE_STATE = 0.25
"""The states of such a wait count as several waits. As one, they could not be both grown from and held out."""
HOLDING_DISCOUNT = 0.99
"""So much of an ending is not counted where the event held already. One long event would pass for many."""
ENDED_SHARE_WAITS = 30.0
"""The share of waits that end is taken over this many. Over all, it would not follow a change in how data comes."""
LONGEST_WAIT_FADES = 0.005
"""Each wait takes this share of itself off the longest. After one very long wait, none would be overdue again."""
SHORTEST_BEFORE_PAUSE = 4.0
"""In steps. Where no wait has been longer, as while the event holds, the first real wait would pass for a pause."""
ENDED_SHARE_BEFORE_PAUSE = 0.9
"""Where fewer waits are seen to end, those are the short ones, and an ordinary long wait would pass for a pause."""
STEP_TIME_RATE = 0.01
"""The newest step's share of the usual step. With the last step alone, an uneven clock would shake the answers."""

# The reservoir.

KEPT_SHARE = 0.8
"""Thinning keeps this much of a full reservoir. If it freed only one place, it would run for every new sample."""
THRESHOLD_ROUNDS = 8
"""Of the search for the threshold that keeps so many. After one, heavy samples would leave it too high."""
MEMORY_STEPS = 3000.0
"""Weights fade by 1/e in this many steps. Without fading, the trees would follow a change ever more slowly."""
MEMORY_WAITS = 60.0
"""Or in this many typical waits, if that is longer. Long waits would be forgotten before the next few had ended."""
MOST_FADING = 3.0
"""The largest exponent of one fading. After a long stretch with no trees grown, all that came before would be lost."""

# Trees.

RENEWALS = 2.0
"""Each tree is grown so often while the samples double, or turn over. At every sample, it would take all the time."""
FEW_SAMPLES = 200
"""With fewer, all due trees are grown at once. At one a step, trees that were never grown would answer 0."""
GROWN_SHARE = 0.67
"""Of the waits. The rest are held out: without them, nothing would tell a real split from a lucky one."""
FEWEST_TO_SPLIT = 5
"""Samples. Smaller splits add nodes, and time to grow them, but no accuracy."""
FEWEST_IN_LEAF = 2
"""Samples. A leaf of one would have no variance, and nodes would be spent on setting such ones apart."""
LEAST_RELATIVE_VARIANCE = 1e-12
"""Of a node that is split. Equal outcomes differ by rounding, and nodes would be spent on that."""
CUTS_PER_NODE = 24
CUTS_PER_INPUT = (2, 4)
"""Random cuts to try, shared among the inputs within these bounds. With fewer, the best lies further from a step."""
LEAST_MEAN_RATIO = 1e-6
"""Of a child's mean to its parent's. The deviance of outcomes that are all 0 would be infinite."""
HEAVIEST_HELD_OUT = 8.0
"""In typical weights. The samples of one very long wait would otherwise decide the shrinkage alone."""
LARGEST_MISS_IN_EFFECTS = 4.0
LARGEST_MISS_IN_MEANS = 2.0
"""A held-out miss counts up to the sum of these. One very long outcome would otherwise decide the shrinkage alone."""
UNTESTED_SLOPE = 0.5
"""For a split that no held-out sample reaches. At 1 it is believed with no test, and at 0 rare states are lost."""
SLOPE_MARGIN = 0.25
"""A slope this near 1 counts as 1, and likewise 0. A share left to a parent is a large error just before the event."""

# A stream's offset.

OFFSET_WAITS = 50
"""Misses are averaged over this many waits. Over all, an offset would outlast the repair of its sensor."""
FEWEST_WAITS_FOR_OFFSET = 5
"""With fewer, the variance of the misses is too uncertain to tell an offset from chance."""

# A machine's cycles.

REGULAR_ERROR = 0.15
"""As a share of a cycle. Those that repeat less nearly would now and then beat the forest by luck."""
MENDED_ERROR = 0.02
"""Likewise. A forest that errs by less keeps the answer, since it sees a change in the readings a cycle sooner."""
SCORED_CYCLES = 12
"""The two are compared over so many. Over a few, the forest's first answers, or one odd cycle, would decide."""

# A stream's timetable.

GAP = 1.75
"""In usual steps. The hours within a longer step were not watched. From 2, one lost hourly reading would be missed."""
SHORTEST_TIMED_WAIT = 300.0
"""In seconds. Where no wait is as long, the diary's minutes are too coarse, and a robot would read it for nothing."""
BLOCK_DAYS = 0.5
"""The least that a block of waits spans. Taken singly, the short waits of one busy spell would pass for a rhythm."""
PHASE_BLOCKS = 100.0
"""A rhythm is looked for in so many. In few, a faint one would never show; in all, one that has ended would stay."""
RHYTHM_BARS = (6.0, 3.0)
"""Rayleigh's statistic for a rhythm to be found, and to be kept. With no bar, the clock adds up to a tenth to the error
of waits that do not follow it. With one for both, a faint rhythm would come and go."""
PLAIN_GAIN = 0.4
"""A rule with this share of the other answer's error needs no such proof. A bus every hour shows in none of `WAVES`."""
TIMETABLE_DAYS = 10.0
"""Losses fade by 1/e in so many. Within a week, each weekend would be forgotten before the next."""
PRIOR_DAYS = 0.1
"""A rule's whole record counts as so many in each way of differing. A rare way, such as at the event's last moment, may
have no record of its own for weeks."""
CLEAR_GAIN = 0.9
"""The timetable, or what was told, must bring the loss down to this share. A useless one would often win by luck."""
DAY_PART_CALIBRATION = 0.4
"""The rate at which a part's tails move in a day. Much slower, they would take a season to settle."""
CLEARLY_BETTER = 0.7
"""A naive wait is better if it has under this share of the error. At 1, an answer that ties would be weak by turns."""
STEADILY_BETTER = 1.5
"""Its gains must also sum to this many times the root of their squares. One or two long waits would decide by luck."""
FEWEST_DAYS = 2.0
"""Over fewer, a rule may be far better by luck."""
NEGLIGIBLE_MISS = 0.02
"""As a share of the wait. Beside a naive wait that is exact, an answer that is as good as exact would be weak."""
RELIED_SHARE = 0.25
"""Of a GVF's answers. Where more rest on timetables, its intervals are too narrow for a stream that has none yet."""
FAR_MISS = 2.0
"""In reaches of the interval. One wait in ten ends outside it by design, and says nothing of the next."""
MISSED_DAYS = 1.0
MISSED_SHARE = 0.2
"""Answers are weak while this share of so many days were far misses. New opening hours would be `good` and wrong."""

# What is told.

FARTHEST_TOLD = 2048
"""Steps. A future is followed at every step, so a very long one would take all the time."""
COURSE_RIDGE = 1e-10
"""As a share of each term's sum of squares. Where the margin is a driver's own, two terms are the same."""
ROUNDED_MARGIN = 1e-5
"""As a share of its spread. Without it, rounding would decide whether a price of exactly 0.1 is under 0.1."""
CARRIED_STEPS = 20.0
"""A course counts as so many when a driver joins. At its full weight, it would hide that one's effect for thousands."""
BOUNDING_SHARE = 0.02
"""Of the other states must lie beyond a side of a box. Otherwise each new extreme of a useless driver would count."""
BOX_MISTAKES = 0.5
"""For each onset, the most that a box may make. One that merely beats a poor course would foretell noise."""
BOX_ONSETS = 20.0
"""Mistakes fade by 1/e in so many. Over many more, those of a box that was still growing would long keep it out."""
BROKEN_SHARE = 0.3
"""A least wait counts unless so many proved too long. Beside young trees, a course that never ends would win."""
ONSETS = 100.0
"""The drivers' usual values at an onset are taken over so many. Over all, they would not follow the seasons."""
ODD_DEVIATIONS = 3.5
"""A value further from those is odd. At 2, a few useless drivers would make many answers weak."""
ODD_ONSETS = 0.33
"""Odd values matter if onsets have them at most this often, beside all states. Else any rare flag would be doubted."""
DUE_WITHIN = 0.1
"""As a share of the wait. An answer that is a little early for a told shift would otherwise be doubted."""
LONGEST_APT_FADES = 0.02
"""At each onset. After one holiday that was not told, no told working day would be noticed again."""

# The range of floats.

HUGE = 1e100
"""Inputs and outcomes are clipped to this, or their squares would overflow."""
LATEST_TIME = 1e11
"""A clock beyond this does not count seconds, and its minutes might not fit an integer."""
TINY = 1e-100
"""Weights and divisors are kept above this, or they would come to 0 and give NaN."""
