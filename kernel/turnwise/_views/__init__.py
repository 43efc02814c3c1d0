"""Views render, and never decide. All text that reaches one is treated as hostile."""
