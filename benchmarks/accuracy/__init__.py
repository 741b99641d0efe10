"""Accuracy beside the peers, on real tables and on simulated ones."""
