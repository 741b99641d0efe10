"""Time and peak memory beside the peers: `python -m benchmarks.speed --help`."""
