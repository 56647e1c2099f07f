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
   needs no past events. Whichever has lately done better is the answer.
4. If the event has come, the pending states have their outcomes. Their predictions are scored, which calibrates the
   interval, and they are offered to the *reservoir*, a weighted sample of fixed size.
5. When enough samples are new, the oldest tree is grown again from the reservoir.

For example, a robot drives at a wall, a metre a step, and asks `{time_until: d <= 0}`. It reads d = 3, 2, 1 and 0. At
0, the three pending states become samples with outcomes 3, 2 and 1. After a few such approaches, a tree may cut at
d ≤ 1.4, and answer 1 on one side and 2.5 on the other. It keeps that cut only as far as it also holds on the approaches
that were *held out*, which it was not grown from.

    learner         `TimeToEvent`, which declares the arrays and calls the kernels
    step            the kernels. Start here
    tables          the records that are kept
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
    answers         the choice between the two, and the interval
    reliance        whether an answer rests on a signal that is at fault
    draws           random numbers

The random cuts are after Geurts, Ernst and Wehenkel, "Extremely randomized trees".
"""
