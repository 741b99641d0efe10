"""From a specification to an estimate to a model: the one path under `lm` and `fit`."""
