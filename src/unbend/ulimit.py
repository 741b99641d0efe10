"""Whether `ulimit` caps this process's memory. The command asks before any slow import."""

import sys


def is_capped() -> bool:
    if sys.platform != "linux":
        return False
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return any(limit != resource.RLIM_INFINITY for limit in limits)
