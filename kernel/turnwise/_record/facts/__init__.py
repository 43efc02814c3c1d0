"""What Claude saw, as digests. `kind.py` says what a kind of fact is, and the other files hold the kinds."""
