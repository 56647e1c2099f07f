"""The default on-policy learner of questions with a fixed horizon. docs/defaults.md explains the method.

Its constants and the layout of its records are part of `forecast-v1`: a change to either is a new kind.
"""
