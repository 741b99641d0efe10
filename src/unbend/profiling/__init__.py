"""Column summaries and advice."""
