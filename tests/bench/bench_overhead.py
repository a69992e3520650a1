"""What each way of profiling costs a busy Kestrel. FLEETPROF_BENCH_MODES=gc,cpu picks rows."""

import os

from continuous import CONTINUOUS
from overhead import Mode, recording, report, with_dotnet_trace

MODES = [
    CONTINUOUS,
    Mode("gc", recording("gc"), steady=True),
    Mode("dotnet-trace-gc", with_dotnet_trace("--profile", "gc-collect"), steady=True),
    Mode("cpu", recording("cpu")),
    Mode("cpu-runtime", recording("cpu", "--engine=runtime")),
    Mode("dotnet-trace", with_dotnet_trace()),
]


def run() -> bool:
    by_name = {mode.name: mode for mode in MODES}
    chosen = os.environ.get("FLEETPROF_BENCH_MODES", "").replace(",", " ").split()
    return report([by_name[name] for name in chosen or by_name])
