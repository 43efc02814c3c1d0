"""Claude's tools on the user's Python. All of it runs on the main thread, in a cell that is waiting."""
