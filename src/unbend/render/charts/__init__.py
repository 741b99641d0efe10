"""Charts are described as plain data (`marks`, `overlays`); the rest draws them with matplotlib."""
