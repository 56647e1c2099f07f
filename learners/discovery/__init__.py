"""Random threshold units, and the search that improves them. Mahmood's thesis, chapters 11 and 12."""
