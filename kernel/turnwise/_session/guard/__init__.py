"""Keeping private text from the model where the CLI, and not Turnwise, is the one that reads it.

guard        one CLI's guard, which puts the rest together
privacy      what is private, and what is sent in its place
hooks        a tool's call and its result, and the last look before the model is called
attachments  the files that a message mentions
definitions  the skills, commands and agents that the CLI would load as they are
seen_files   the files that the CLI would send again by itself, when they change or when it compacts
"""
