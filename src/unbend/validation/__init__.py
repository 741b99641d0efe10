"""Refitting without some rows, and scoring on those rows."""
