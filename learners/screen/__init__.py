"""Tells a sensor's faults from its readings. Each of these sees something else:

sentinels   the numbers that drivers and loggers write for "no reading", in a log and in a live stream
live        each reading as it arrives, before any learner sees it. It gives the reading one of the flaws in `sensor`,
            by the rules of `excursions`, `stillness` and `silence`. On the way, `seams` notices an angle
jumps       a forecast's subject, which may be an expression of several readings. One bad value in a regression's
            inputs spoils it for thousands of steps, so a jump that `live` believes is still held out for a step
stored      the model's stored steps, when it is fitted. It has hindsight, so it can find what `live` came to
            believe: a stretch in other units, or the first readings of a freeze

Three rules stand with their only users. `gvf.readers.survey` judges whether a suspect in a log is a sentinel, from the
whole column. `blend.history` holds out jumps with less state than `jumps`, since that learner is there to be light.
`policy_search.outliers` drops whole episodes, and keeps a controller that runs away, which is what it must learn from.
"""
