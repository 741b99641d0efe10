"""Blocks of rows, folds, mergeable summaries, and the one map-and-merge path."""
