"""A notebook with a conversation in it: what a cell's text means, and how a cell waits for its turn."""
