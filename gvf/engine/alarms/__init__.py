"""A horde's alarms as users know them: their records, their words, and what begins and ends them."""
