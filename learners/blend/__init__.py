"""`blend-v1`, the on-policy default of release 0.1.

Its constants and the layout of its records are part of `blend-v1`: a change to either is a new kind.
"""
