"""Feature search on a table of examples, at the speed of compiled code."""

from gvf.supervised.fitting import fit

__all__ = ["fit"]
