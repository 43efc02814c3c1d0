"""Tests that start the real CLI or a kernel, against the scripted model."""
