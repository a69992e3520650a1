"""`fleetprof top` beside `dotnet-trace report topN`, on a trace of over 100 MB."""

import dotnet
from measure import FLEETPROF, LARGE_TRACE_MEGABYTES, describe, median_cost, service_trace

CPU_TARGET = 50
MEMORY_TARGET = 10


def run() -> bool:
    trace = service_trace(LARGE_TRACE_MEGABYTES)
    print(f"top: {describe(trace)}")

    def forget_conversion() -> None:
        """Both programs start from the nettrace, but the peer keeps a converted copy."""
        for path in trace.parent.glob("*.etlx*"):
            path.unlink()

    ours = median_cost([FLEETPROF, "top", trace])
    print(f"  fleetprof     {ours}", flush=True)
    forget_conversion()
    command = [dotnet.dotnet_trace(), "report", trace, "topN", "--number", "25"]
    peer = median_cost(command, dotnet.sdk_environment(), forget_conversion)
    print(f"  dotnet-trace  {peer}")

    cpu, memory = peer.cpu_seconds / ours.cpu_seconds, peer.peak_bytes / ours.peak_bytes
    print(f"  {cpu:.0f} times less CPU time (target {CPU_TARGET})")
    print(f"  {memory:.0f} times less memory (target {MEMORY_TARGET})")
    return cpu >= CPU_TARGET and memory >= MEMORY_TARGET
