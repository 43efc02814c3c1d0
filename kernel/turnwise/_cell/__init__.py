"""A cell while it waits for Claude: it runs tools, shows requests, and listens for the stop button."""
