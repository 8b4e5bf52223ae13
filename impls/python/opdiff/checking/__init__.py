"""Checks a kernel against the formula that it should compute."""
