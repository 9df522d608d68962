"""Parity with Hadoop's own tools."""
