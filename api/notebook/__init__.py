"""`gvf.replay`: the command of that name for Python, with frames in and out."""
