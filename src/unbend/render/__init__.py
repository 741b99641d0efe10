"""Every sentence and chart. Findings are worded as blocks, which `text` and `html` write out."""
