"""The default on-policy learner. docs/defaults.md explains the method.

Its constants and the layout of its records are part of `blend-v1`: a change to either is a new kind.
"""
