"""Statistics of a written model: coefficient tables, errors, diagnostics, comparison."""
