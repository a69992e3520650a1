"""`fleetprof top` on two traces of one service, one ten times as long as the other."""

from measure import FLEETPROF, LARGE_TRACE_MEGABYTES, describe, median_cost, service_trace

TIME_TARGET = 12

# The longer trace has the same routes, but has caught more of their rare stacks.
MEMORY_TARGET = 2


def run() -> bool:
    print("scaling:")
    costs = []
    for megabytes in (LARGE_TRACE_MEGABYTES // 10, LARGE_TRACE_MEGABYTES):
        trace = service_trace(megabytes)
        description = describe(trace)
        costs.append(median_cost([FLEETPROF, "top", trace]))
        print(f"  {costs[-1]}  ({description})")

    short, long = costs
    time, memory = long.cpu_seconds / short.cpu_seconds, long.peak_bytes / short.peak_bytes
    print(f"  {time:.1f} times the CPU time (at most {TIME_TARGET})")
    print(f"  {memory:.1f} times the memory (at most {MEMORY_TARGET})")
    return time <= TIME_TARGET and memory <= MEMORY_TARGET
