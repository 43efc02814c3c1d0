"""Tests of logic alone. They start no CLI and no kernel."""
