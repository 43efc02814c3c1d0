"""A scripted stand-in for the model, so that the real CLI can run with no account. Only the demo and tests start it."""
