"""`make benchmark`: every figure beside its target. Name benchmarks to run only those."""

import sys
from importlib import import_module

NAMES = ("one_test", "last_release", "default_run", "idle", "workers", "scale", "check", "audit")

for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"no benchmark {name!r}; there are: {', '.join(NAMES)}")
    import_module(f"benchmarks.{name}").main()
    print(flush=True)
