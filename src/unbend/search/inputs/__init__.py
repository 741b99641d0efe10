"""From a table to what the search works on: its rows, forms of the target and predictors."""
