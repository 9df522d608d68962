"""Snapshot diffs, and `sync`."""
