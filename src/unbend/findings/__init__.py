"""What was found, as typed data. `render/` words it."""
