"""`%undo`, and the line under a turn that says what it changed. `_record/changes` knows how each change is put back."""
