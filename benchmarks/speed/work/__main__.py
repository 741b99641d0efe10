"""`python -m benchmarks.speed.work MODULE.FUNCTION ARGUMENTS`: JSON in, JSON out."""

import json
import sys
from importlib import import_module

if __name__ == "__main__":
    module, function = sys.argv[1].split(".")
    work = getattr(import_module(f"benchmarks.speed.work.{module}"), function)
    print(json.dumps(work(*json.loads(sys.argv[2])), default=lambda array: array.tolist()))
