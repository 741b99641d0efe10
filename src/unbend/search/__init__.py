"""What `fit` tries, what it chooses, and how the choice is assessed."""
