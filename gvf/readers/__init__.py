"""Users' logs and recordings, read as a horde's transitions. Not part of the public interface.

A reader of one format gives `Chunk`s of cells, which a `Sheet` keeps as numbers. A `Log` finds the sheet's clock,
series and order, and `Transitions` matches its columns to a spec.
"""
