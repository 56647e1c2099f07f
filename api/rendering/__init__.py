"""Results as people read them: tables in a terminal, the HTML report, and spec files."""
