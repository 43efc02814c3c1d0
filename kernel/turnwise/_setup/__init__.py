"""The parts of the `turnwise` command that get a machine ready."""
