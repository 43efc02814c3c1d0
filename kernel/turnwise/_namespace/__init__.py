"""What Claude is told about the user's Python: its variables, its images and the cells that ran."""
