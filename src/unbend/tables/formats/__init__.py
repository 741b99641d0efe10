"""Each format's way to a `Sheet`: where the table lies, and its rows in pieces."""
