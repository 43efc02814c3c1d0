"""Filling in a turn as it happens."""
