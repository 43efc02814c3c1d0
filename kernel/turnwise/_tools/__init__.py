"""Claude's tools on the notebook. Each file has one tool: what Claude is told of it, and what it does."""
