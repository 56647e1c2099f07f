"""Feature maps: from an observation's values to the sparse vector φ that every GVF of a horde shares.

Stored weights mean nothing without the exact map that they were learned on, so an existing kind's
layout never changes. A value that is not known (NaN) leaves its features at 0.
"""
