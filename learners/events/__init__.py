"""The default learner of the time until an event. `bank` describes it."""
