"""Running code from the top in a fresh process, and comparing its variables with this kernel's.

`%check` does that with the notebook's cells, and `%export --check` with the file that it wrote.

answers      what Claude answered here, which the fresh process is given in place of a model
fingerprint  whether a variable has the same state in two processes
inside       the fresh process's half: stand-ins for Turnwise, and the fingerprints of its variables
fresh        starting, driving and ending that process
causes       which run of a cell most likely made a variable differ
rerun        the comparison, and its report
showing      its progress and report, in a cell
"""
