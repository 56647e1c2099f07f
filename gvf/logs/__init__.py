"""Users' log files, read in constant memory and run through the engine. Not part of the public interface.

options      what the user says about a file
sources      DuckDB's reading of a file
chunks       what a reader of any format gives
tables       a table's header, and which of its rows are data
records      the same for JSON Lines and Parquet
headers      what tells names from units and titles
cells        from a cell to a number
columns      what each column holds, and which are sensors
log          a file, surveyed once and then read as often as needed
transitions  from rows to a horde's transitions
sensors      the spec of a log that comes with none
replay       a horde that learns from a log
scores       its errors, and the naive predictors'
horizons     the same for questions with a hard horizon
recent       its last rows, for plots
grid         the learners to try
tuning       all of them as one horde
"""
