"""The saved model, its predictions and its intervals."""
