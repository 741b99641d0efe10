"""Charts are described as plain data (`marks`), and the other files draw them with matplotlib."""
