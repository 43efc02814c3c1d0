"""What is remembered of a notebook's conversations: for resuming, for rewinding, and for replaying."""
