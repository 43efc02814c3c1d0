"""Watching Python objects for changes in place. No data library is imported here unless the user has imported it."""
