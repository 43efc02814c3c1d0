"""Running code from the top in a fresh process, and comparing its variables with this kernel's.

`%check` does that with the notebook's cells, and `%export --check` with the file that it wrote.

answers      what Claude answered here, which the fresh process is given in place of a model
fingerprint  whether a variable has the same state in two processes
stand_ins    Turnwise in the fresh process, which gives those answers
inside       the fresh process's half: its start, and the fingerprints of its variables
fresh        starting, driving and ending that process
effects      what a statement may do, as far as reading it can tell
causes       which runs the cells would not repeat, and which of them most likely made a variable differ
history      this kernel's runs, each matched to its cell
rerun        the comparison, and its report
showing      its progress and report, in a cell
"""
