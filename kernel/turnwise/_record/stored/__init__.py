"""A notebook's journal and its recording, which outlast the kernel. docs/formats.md describes the formats."""
