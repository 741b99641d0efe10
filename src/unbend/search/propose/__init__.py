"""The equations that the search tries."""
