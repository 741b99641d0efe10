"""Charts are described as plain data (`marks`), and only `paint` knows matplotlib."""
