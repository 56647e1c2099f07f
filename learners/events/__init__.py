"""The default learner of the time until an event: `time_until`, and any count of steps that ends where γ is 0.

It remembers past states with the time that really passed from each to the event, and fits a forest of regression
trees to those. An answer is thus a weighted mean of real waits, and never negative, as a linear one could be.

A *wait* runs from one event to the next. A state's *outcome* is the part of its wait that was still to come. The
*margin* says how near the event's condition is to holding: for `d <= 0` it is −d, which rises to 0.

One step (`step.learn_chunk`):

1. The state that the stream leaves joins a queue of *pending* states, and the step's time is added to them all.
2. The new state gets its *inputs*: the readings and their trends, the margin and its speed, the time waited so far,
   and the value of a TD(λ) learner, through which the spec's features count.
3. The forest predicts from those. Where the margin is rising steadily there is also an *extrapolation* to 0, which
   needs no past events, and where a machine's cycles take turns, the repeat of an earlier one. Whichever has lately
   done better is the answer.
4. If the event has come, the pending states have their outcomes. Their predictions are scored, which calibrates the
   interval, and they are offered to the *reservoir*, a weighted sample of fixed size.
5. When enough samples are new, the oldest tree is grown again from the reservoir.

For example, a robot drives at a wall, a metre a step, and asks `{time_until: d <= 0}`. It reads d = 3, 2, 1 and 0. At
0, the three pending states become samples with outcomes 3, 2 and 1. After a few such approaches, a tree may cut at
d ≤ 1.4, and answer 1 on one side and 2.5 on the other. It keeps that cut only as far as it also holds on the approaches
that were *held out*, which it was not grown from.

With a clock, each stream keeps a *diary* of the minutes in which the event held. The waits that followed the same time
on earlier days give its *timetable's* wait. Once waits are seen to follow the day or the week, the trees see that and
the time of day and week, and it takes its own share of the answer. With signals that are known ahead, the margin is
followed through their told future, and that *foretold* wait is the answer where it has done better. A horde with
neither has none of their arrays, and a stream has no diary until it has a time and a wait of minutes.

    learner         `TimeToEvent`, which declares the arrays and calls the kernels
    step            the kernels. Start here
    tables          the records that are kept. `timetable_tables` and `course_tables` have those of a clock and drivers
    constants       the tunable numbers, and why each is there
    inputs          what the trees see of a state
    offsets         one of those: how a stream's waits differ from the others'
    pending         the queue
    waits           how a wait ends, or is cut off, and its states become samples
    reservoir       the samples: thinning and fading
    trees           growing, shrinking and asking one tree
    forest          asking them together, and when each is grown again
    restraint       holds their long answers back while those keep proving wrong
    extrapolation   the answer from the margin's speed alone
    cycles          the answer from a machine's earlier cycles
    answers         the choice among those three, and the interval
    losses          how an answer is scored
    diary           when the event held in a stream's last three weeks
    phases          whether waits follow the clock at all
    timetable       the wait from the diary, its share of the answer, intervals by time of day, and the naive yardstick
    foretelling     the wait from what is known ahead
    outlook         what one state was told
    boxes           the foretold wait, for a condition on drivers that is no straight line
    circumstances   whether what is told gainsays any other answer
    reliance        whether an answer rests on a signal that is at fault
    draws           random numbers

The random cuts are after Geurts, Ernst and Wehenkel, "Extremely randomized trees".
"""
