"""The HTML report. Each command lists its sections as plain data; `html` writes them out."""
