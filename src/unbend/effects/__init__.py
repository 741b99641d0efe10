"""What a change to some columns does to the predictions, with limits."""
