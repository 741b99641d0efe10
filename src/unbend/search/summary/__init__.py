"""What the search found, as the typed records of `findings/`."""
