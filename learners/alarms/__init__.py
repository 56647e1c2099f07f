"""Tells when a stream is unlike itself, and which sensor is to blame.

A forecast adapts to a fault at once, so alarms have a slow model of their own, which stops learning while one is on.
For each signal, z is its reading, its last reading, and its averages over 4 and 32 steps. The model is the mean and the
covariance of those, and gives three residuals of a sensor's reading x:

    level   x − E[x]
    own     x − E[x | its own past]
    joint   x − E[x | its own past, and all of the other signals' z], shrunk while those are strange themselves

Each is averaged over 1, 8 and 32 steps, and |own| over 16. These ten are its *channels*. A channel's limit comes from
the sizes that it had before their rows were learned. An alarm is on while any channel is over its limit, and blames the
sensor that has most often been furthest over. All limits share a factor, which adaptive conformal control (Gibbs and
Candès, "Adaptive Conformal Inference Under Distribution Shift") steers towards the rate of alarms that was asked for.

*Causes* are the actions, some signals, and the start of an episode. They have channels too, but one that is near its
limit widens the sensors' limits, since nobody knows yet what such a cause does.

tables      what is kept for each stream, and `constants` the tunable numbers
step        takes a stream's readings through the next seven
readings    z, and how far it may be off where readings are missing
residuals   the residuals and the channels
causes      how far those excuse what the sensors do
judging     whether an alarm is on. `blame` says what it is about, and `ending` when it is over
jumps       keeps it on while a slow sensor has not jumped back
rhythm      excuses what also happened at this time on an earlier day
stuck       the alarms for sensors that the screen finds frozen
accepting   makes what an alarm saw normal
learning    takes in a batch of rows that no alarm has followed, and `limits` follows that
relations   the joint model, which is fitted beside the steps. Where signals are many, `grouping` splits it
detector    holds the streams' arrays, and runs all of this. `respec` carries them over to other signals
"""
