"""A log run through a horde and scored: `gvf replay` and `gvf tune`. Not part of the public interface."""
