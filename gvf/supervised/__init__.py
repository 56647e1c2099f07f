"""Feature search on a table of examples."""

from gvf.supervised.fitting import fit

__all__ = ["fit"]
