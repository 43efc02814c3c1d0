"""Recordings in format 1, which are read and never written.

Such a turn is found by a hash of how its attachments were described, so the describing and masking of that time are
part of the format. They are kept here, and must not change.
"""
