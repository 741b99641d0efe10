"""From cells to values: each column is surveyed whole, given one reading, then converted."""
