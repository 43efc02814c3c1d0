"""What happened in this kernel. Replay, undo, export, resume and rewind read it, and it knows none of them."""
