"""The forecaster's tunable constants, each with what goes wrong without it.

Those marked (shape) set the shape of a stored array, so a change to one takes a migration. A memory that is given in
steps and in horizons lasts for whichever is longer: a long horizon has few independent outcomes in so many steps.
"""

# ---- The subject's own past

# (shape) The steps that each of a chain of averages spans. Without the slow ones, a long cycle looks like a trend.
OWN_STAGE_STEPS = (2.0, 3.0, 4.0, 6.0, 9.0, 14.0, 22.0, 36.0, 64.0, 128.0, 512.0)
# The small regression takes only this many of them, the fastest. With all, it would learn as slowly as the large ones.
SMALL_FIT_STAGES = 3
# The chains spread out for a horizon of more steps than this, or they would not look as far back as it looks ahead.
UNSTRETCHED_HORIZON = 50.0
# They are spread anew when the horizon leaves these multiples of the last. Each time changes what the inputs mean.
HORIZON_BAND = (0.7, 1.4)
# (shape) How many of the latest changes are inputs. Averages alone blur a short cycle or an echo.
LAGS = 24
# Where over this share of states have not yet had so many readings, as in short episodes, the fits and intervals allow
# for that. Without it, most of each episode would be weak. The share is taken over so many steps.
USUALLY_YOUNG, YOUNG_STEPS = 0.1, 2000
# The running average moves at most at this rate, or at a horizon of one step it would only repeat the level.
FASTEST_AVERAGE = 1 / 3
# A swing is the level's distance from this stage. From the first, it would show little but the sensor's noise.
SWING_STAGE = 2
# (shape) The steps over which the size of the swings is averaged. No linear input shows that a vibration has grown.
AMPLITUDE_STEPS = (5.0, 30.0, 1000.0)
# Volatility is a mean over this many steps, plus a share of the latest, so that a storm's first step is stormy too.
VOLATILITY_STEPS = 30.0
LATEST_VOLATILITY_SHARE = 0.1

# ---- Silences

# States just after an outage are not learned from, unless outages come within so many steps. Then none would be.
STEPS_BETWEEN_OUTAGES = 100
# A stream is expected to fall silent at a level where it has done so this many times running. Once may be chance.
SILENCES = 2
# After so many it is sure to, nine times in ten, and its interval is that one value.
SURE_SILENCES = 10
# For a sum the silence must last so many horizons, or what follows it would be much of the outcome.
SILENT_HORIZONS_OF_A_SUM = 3.0

# ---- Means

# A stream's mean forgets over this many steps, or it would never follow a drift.
MEAN_STEPS = 5000
# So does the mean of all streams' means.
POOLED_MEAN_STEPS = 1000
# A new stream borrows that, as if from so many readings. Its own first reading would say that it is at its mean.
BORROWED_STEPS = 100
# It does not if it is more mean deviations away than this, or a sensor with another offset would seem far out.
ALIKE_DEVIATIONS = 4.0
# The centre's memory. With a short one it would be a second running average, and TD's target would keep moving.
CENTRE_STEPS = 1000.0
CENTRE_HORIZONS = 50.0

# ---- Time

# A step counts as at most this many horizons, or one that dwarfs the horizon could overflow the queue's time.
LONGEST_PACE = 5.0
# The usual pace forgets over this many steps, or a change of the sampling rate would never be followed.
PACE_STEPS = 1000

# ---- Waiting for outcomes

# (shape) How many states can wait at once. One for each step would take memory in proportion to the horizon.
SLOTS = 32
# States are spaced so that at most this many wait. With no slots to spare, uneven steps would fill the queue.
MOST_WAITING = SLOTS - 2.0
# A sum waits this many horizons, when a quarter of it is left. Sooner, its outcome is mostly the forecaster's own word.
SUM_WAIT = 1.4
# Skipped steps are bridged for up to this share of a horizon, or a sensor that often drops out would teach little.
BRIDGED_SHARE = 0.1

# ---- The ridge regressions

# Their memory. Without a limit they would never follow a plant that changes.
FIT_STEPS = 3000.0
FIT_HORIZONS = 50.0
# A ridge is worth about so many samples in which its input explained nothing. Without one, early fits chase noise.
RIDGE = 2.0
# Lags and amplitudes are many and mostly useless, so with the plain ridge they would add noise for longer.
DETAIL_RIDGE = 10.0
# With a small one, a drift that was only chance would be carried on as a trend.
INTERCEPT_RIDGE = 100.0
# Most covariates are useless too. With the plain ridge, five of pure noise add a tenth to a young fit's error.
COVARIATE_RIDGE = 30.0
# The ridges shrink with the unexplained share of the error, down to this. At 0, smooth inputs are nearly collinear.
LEAST_UNEXPLAINED = 0.01
# Always added, or two copies of one signal could make the equations singular once the ridges have faded.
LEAST_RIDGE = 1e-10
# How far novel inputs damp a forecast. Without it, a fit to a calm signal would extrapolate the first storm.
NOVELTY_DAMPING = 0.1
# Solving costs as much as many steps, so it waits for this many samples, and one more for every so many so far.
LEAST_UNSOLVED = 2.0
SAMPLES_PER_UNSOLVED = 12.0
# It waits for at most this many, or an old GVF would be slow to use what it has learned.
MOST_UNSOLVED = 64
# Subjects wait for up to this many more, by their place, or one step would pay for all of a horde's solving.
SOLVING_TURNS = 8

# ---- The mixture

# Its memory. Without a limit, an expert that has come to be the best would wait ever longer for its weight.
MIXTURE_STEPS = 1000.0
MIXTURE_HORIZONS = 20.0
# Memories start at so many samples and grow by this share of each, or the errors of untrained fits would linger.
FIRST_WINDOW = 10.0
WINDOW_GROWTH = 0.5
# The share of the best move that the weights make with each outcome. With all of it they would jump with each.
MIXTURE_STEP = 0.25
# A pull towards equal weights, or experts that differ little would trade all their weight on noise.
MIXTURE_SHRINKAGE = 0.01
# A learned expert's errors count as larger by this over the independent samples, or early luck would win it weight.
CAUTION = 2.0
# A weight below this is 0. Otherwise an expert with only a rounding error to give would block every move.
LEAST_WEIGHT = 1e-12
# The memory of the recent squared error. The usual one alone would make a chance too sure when a storm begins.
RECENT_ERROR_STEPS = 30.0
RECENT_ERROR_HORIZONS = 1.0
# A probe gets the memoryless mixture if the full one is this many of its errors away: the history is not the probe's.
PROBE_ERRORS = 5.0
# The samples that this error is taken over. Over many, it would still hold the errors from before θ had learned.
MEMORYLESS_ERROR_SAMPLES = 50.0

# ---- Possible answers

# A forecast may leave the range by this many times as far as outcomes lately have. With 0, a trend would be cut off.
OVERSHOOT = 1.5
# How long "lately" is. If it were for ever, one leap would let a saturated sensor be forecast beyond its limit.
OVERSHOOT_STEPS = 100.0
OVERSHOOT_HORIZONS = 5.0

# ---- The second stage

# Its mixture needs less caution than the first's, since it would be weeks behind last week's value.
SEASONAL_CAUTION = 0.5
# A sample's weight counts errors as at least this share of the change, or a spell of exact answers would outweigh all.
LEAST_ERROR_SHARE = 0.03
# That change falls only over so many of the fits' memories, or it would fall with the errors during a shutdown.
SIZE_MEMORIES = 3.0
# A sample counts for less where the experts differed by so many usual errors. During a shutdown the profiles are far
# out while the answers are exact, and those days would outweigh a whole year.
GROSS_DISCORD = 3.0
# While a naive forecast wins, the memories are this many times shorter, or new opening hours would take months.
HASTE_WHEN_BEATEN = 6.0
# A forecast whose interval was this much wider for what it lacked says nothing of how the experts do otherwise.
NOTABLE_WIDENING = 1.1
# A driver is missed in full until it is told for under this share of forecasts. By then the usual error has caught up.
SELDOM_TOLD = 0.2
# One that is this much wider for lack of a rhythm or of a past is weak, since the widening is only a guess.
WEAK_WIDENING = 1.3
# A stream with no rhythm at all is weak only until it has had so many outcomes of its own. It may never have one.
OUTCOMES_WITHOUT_RHYTHM = 100
# And a state's own expected error as this many usual ones more, or the night would outweigh the day.
POOLED_ERRORS = 0.5
# Its fits wait for up to so many samples between solvings. They change slowly, and a curve has many of them.
SEASONAL_UNSOLVED = 128
# The intervals' slopes, and beside a second stage the first, take about so many outcomes a horizon, and at least one in
# so many. Neighbours say much the same, and to learn from all would make a curve cost over twice one horizon.
THINNED_OVERLAP = 3.0
MOST_THINNING = 4.0
# The first stage takes all until it has had so many, or it would be slow to start.
UNTHINNED_SAMPLES = 300

# ---- Intervals

# With fewer outcomes, the first would be worse than those that scoring gives.
OUTCOMES_FOR_SPREAD = 30
# At first, each tail reaches this many mean errors, as a normal error's does.
FIRST_REACH = 2.1
# The outcomes in the recent and the latest mean error. They widen an interval when a calm ends.
RECENT_ERRORS = 50.0
LATEST_ERRORS = 6.0
# The recent one's share in the usual error, which lets it do so before any slope has been learned.
RECENT_SHARE = 0.4
# One error counts as at most this many usual ones there, or a glitch would widen intervals for long.
LARGEST_ERROR = 30.0
# The usual error falls at once to the most that the recent one has been in two stretches. Each is the longest of
# these. Were they shorter, a weekend would leave Monday's intervals too narrow.
STRETCH_SAMPLES = 50.0
STRETCH_HORIZONS = 2.0
STRETCH_DAYS = 1.5
# An error counts as at most so many scales for the slopes, or one would undo all that they have learned.
MOST_SURPRISE = 8.0
# And as at least this share of the usual, or a scale would shrink without end where answers are exact.
LEAST_ERROR = 0.03
# The slopes' variance at first, over an outcome's. With more they follow noise, and with less noon is long too narrow.
SLOPE_VARIANCE = 0.03
# They remember so many of the mixture's windows. With one, they would forget a rare storm before the next.
SLOPE_WINDOWS = 10.0
# How far a miss moves a tail's slopes, beside an error of twice the scale. A miss is rare, so at 1 they would crawl.
MISS_WEIGHT = 2.0
# The step size of a stream's offsets. Any slower, misses would take long to settle. Any faster, intervals would shake.
OFFSET_RATE = 0.03
# Each step pulls them towards 0, or a long rest with no misses would leave them far too small.
OFFSET_PULL = 0.01
# For the same reason, a tail that is down to this share of the scale shrinks no further.
LEAST_REACH = 0.1
# A sum's tails reach at least this share of its root mean squared error. It is judged before its end, so during a rest
# nothing else would allow for the jump that ends the rest.
LEAST_REACH_OF_A_SUM = 0.1
# A sum's limit is rounded, as its outcome is. Without this share of room, one that rests there would seem to pass it.
ROUNDING = 1e-12
# A cell's error is taken over so many days. One would be mostly chance.
CELL_ERROR_DAYS = 4.0
# With days, the usual error remembers so many. Over fewer, it would be the weekend's on Monday morning.
USUAL_ERROR_DAYS = 7.0
# (shape) The parts of the day that have offsets of their own. With one, noon would miss and the night never would.
PARTS_OF_DAY = 12
# Bounds on the clues and on a multiple, so that a state unlike any before gives no absurd interval.
CLUE_RATIOS = (0.07, 50.0)
MOST_DEPARTURE = 2.0
MOST_LOG_MULTIPLE = 4.0
# A sum that was cut short counts as at least this much known, or its error would be blown up without bound.
LEAST_KNOWN = 0.5

# ---- Naive rivals

# An answer is beaten where its squared error is this many times a naive forecast's. Near 1, a tie would come and go.
CLEARLY_WORSE = 1.5
# It must lose by this share of the level's squared error too. Where last week's value is exact, any error would lose.
NEGLIGIBLE_SHARE = 1e-3
NEGLIGIBLE_BRIER = 0.005
# With fewer outcomes, a naive forecast can win by luck.
OUTCOMES_FOR_RIVALS = 30

# ---- The fallback

# Its window. Over the mixture's long one, the calm after a storm would be answered as the storm for too long.
FALLBACK_STEPS = 60.0
FALLBACK_HORIZONS = 2.0
# Errors up to this multiple of a naive forecast's are tolerated, or it would take over where the two are about equal.
TOLERATED_RATIO = 1.3
# It takes over once they have been this many times larger still for a window. With less, a lull would set it off.
FAR_WORSE = 3.0
# One outcome counts as at most this ratio, either way. A naive forecast that is exactly right would count as infinite.
MOST_RATIO = 100.0
# Each false alarm multiplies the threshold by this, or a signal that rests and leaps would keep setting it off.
FALSE_ALARM_FACTOR = 3.0
# False alarms fade over this many windows, or a few would switch the fallback off for good.
FALSE_ALARM_WINDOWS = 50.0
# It moves a forecast by at most this many typical errors, or a quiet spell would silence a rare event's warning.
MOST_CORRECTION = 10.0
# The naive forecasts are weighed by this power of their squared errors. With 1, the worse would keep much weight.
NAIVE_SHARPNESS = 4
# The ratio of those errors is capped, or its power would overflow when one of them is 0.
MOST_NAIVE_RATIO = 1e6

# ---- Covariates

# (shape) How many other signals are inputs. The cost of a fit grows with the square of their number.
COVARIATES = 6
# (shape) A covariate's chain of averages. Its level alone could not show a lead of several steps.
COVARIATE_STAGE_STEPS = (1.5, 3.0, 6.0, 16.0, 64.0)
# (shape) How many signals are on trial at once. With all of them, a horde's cost would grow with their square.
CANDIDATES = 24
# A candidate's quick and slow averages. With only one, a signal that leads on the other time scale would be missed.
QUICK_STEPS = 4.0
SLOW_STEPS = 32.0
SLOW_HORIZONS = 2.0
# A trial lasts for so many horizons. In a shorter one, no candidate could explain more than chance does.
TRIAL_HORIZONS = 20.0
# About what the best useless candidate seems to explain, in independent samples' shares. With 0, noise wins.
GAIN_BY_CHANCE = 8.0

# An answer relies on an input that adds this share to its squared error when it is lost. Useless ones add a little too.
RELIED_ON = 0.1

# ---- Reviews of a signal's scale

# The steps between reviews. In a few steps, the largest jump says little of the scale.
REVIEW_STEPS = 256
# At each, the largest jump fades to this share, or one storm would let glitches through for ever.
LARGEST_JUMP_KEPT = 0.98
# So does the loud size, or a slow decline would at last count as a change of scale.
LOUD_KEPT = 0.9
# Jumps this many times smaller than that are quiet. The fits' sums of squares would take too long to forget the loud.
QUIET_RATIO = 100.0
# At this ratio, two quiet reviews are enough. No wait for the loud to come back is worth fits that are so far out.
SILENT_RATIO = 1e5
# Otherwise the quiet must outlast the loud, counted up to so many reviews, or an old GVF would never start afresh.
MOST_LOUD_REVIEWS = 8
# Each restart doubles that wait, up to so many times, or a machine that runs and rests would be forgotten each rest.
MOST_DOUBLINGS = 6
# It is also this many times the longest quiet that proved to be a rest, or a fast stream would restart each weekend.
AWAITED_RESTS = 2.0

# ---- Chances

# (shape) The steps over which the condition is averaged. The margin of a flag cannot show that events come in bursts.
EVENT_STEPS = (3.0, 10.0, 100.0)
# An outcome's weight in the logistic regression. Neighbours overlap, so at 1 it would be sure too soon.
LOGISTIC_WEIGHT = 0.15
# The least p(1 − p). At 0, a rare event's regression would never grow sure, and would leap at each event.
LEAST_CURVATURE = 0.01
# How fast its covariance grows back. At 0 it would stop learning, and not follow a change.
LOGISTIC_DRIFT = 5e-5
# θᵀφ is scaled by this as an input. All weights start equally unsure, so a large input takes most of each early step.
FEATURE_ODDS_SCALE = 0.5
# A margin counts as at most this many errors. Far beyond the data, the chance would go on growing with a fitted weight.
MOST_MARGIN_ERRORS = 20.0
# A stream's bias moves the log-odds by at most this. A rare event's p(1 − p) is so small that it would be made certain.
MOST_ODDS_SHIFT = 3.0

# ---- Weights on the features, at a hard horizon

# A weight's step falls as 1/√(1 + n/this) with its n samples, or it would go on following the noise.
STEP_DECAY_SAMPLES = 10.0
# It falls only to this share of α, or a change would never be followed.
LEAST_STEP_SHARE = 1.0 / 30.0

# ---- Statistics

# How the errors in a GVF's `stats` fade with each outcome, or they would tell of its untrained start for ever.
STATISTICS_KEPT = 0.999

# ---- Guards against overflow

# A reading is clipped to this and a larger result is discarded, so that sums of squares stay finite.
LARGEST = 1e100
# Log-odds are clipped to this, or exp would overflow.
MOST_LOG_ODDS = 30.0
# A chance stays this far from 0 and 1, where its log-odds are infinite.
LEAST_CHANCE = 1e-9
