"""From answers, and the outcomes that followed them, to each answer's interval and trust.

    scorer      holds the horde's tables. Start here
    step        the kernel that scores a chunk
    tables      what is kept for each GVF, and for each GVF and stream
    errors      the running error against the real return, which users see as `stats`
    divergence  notices a prediction that has left every possible value
    waiting     when an outcome is due, for all who wait for one
    samples     the few answers that wait for their outcomes here
    intervals   from errors to an interval
    trust       from evidence to a reason for doubt, one of `doubts`
    course      what a stream's latest outcomes, and its present run, say against that
    bias        how far one stream differs from the others
    ranges      keeps an interval within its signal's declared range

A learner may bring evidence of its own, such as the spread of a forest's trees. It then calls `intervals` and `trust`
with that, and the scorer fills in only what it has left out.
"""
