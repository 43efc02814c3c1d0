"""What a turn changed. Each kind says how it is described, and adds its steps to an undo's plan."""
