"""The CLI as a program: finding it, starting it, reading it, and the files that it reads and writes."""
