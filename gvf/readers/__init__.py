"""Users' log files, read in constant memory as a horde's transitions. Not part of the public interface."""
