"""Text, charts, reports and exports. Nothing here computes a statistic."""
