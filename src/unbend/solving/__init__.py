"""A model read backwards: the values of some columns that reach a goal, or do best."""
