"""What a stream shows of one subject, whatever the horizon: its rhythms, its drivers and its limits.

All of a bank's GVFs that ask about a subject share this. It gives the forecaster *profiles*, which are guesses at what
the subject will be at a coming time, such as "what it usually is on a Tuesday at 08:00". The forecaster learns, for
each horizon, how far to believe each of them.

The *quantity* that the profiles are of is the subject's level. For a meter, which drifts one way, it is its rate.

Every subject has a small `Watch`, which finds its limits and searches for a cycle. The rest is made only once a stream
*needs* it, so that a robot with no rhythm does not pay for it.

    follow      takes a reading. Start here
    ahead       what the profiles expect over a horizon
    tables      the records, and what each place among the profiles means
    constants   all that can be tuned, and why it is there
    days        the day's and the week's profiles, in quarters of an hour on the wall's clock
    search      finds the rough period of a cycle, in steps
    cycle       locks on to that period, and keeps the cycle's profiles
    drivers     what the signals that are known ahead add to the usual
    limits      floors and ceilings
    meters      whether the subject is a meter
"""
