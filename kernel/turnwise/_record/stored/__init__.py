"""A notebook's journal and its recording, which outlast the kernel. docs/history.md describes the formats."""
