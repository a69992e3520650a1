"""`fleetprof top` on two traces of one service, one ten times as long as the other."""

from measure import FLEETPROF, describe, large_trace_seconds, median_cost, service_trace

TIME_TARGET = 12

# The longer trace has the same routes, but has caught more of their rare stacks.
MEMORY_TARGET = 2


def run() -> bool:
    seconds = large_trace_seconds()
    print("scaling:")
    costs = []
    for length in (seconds // 10, seconds):
        trace = service_trace(length)
        description = describe(trace)
        costs.append(median_cost([FLEETPROF, "top", trace]))
        print(f"  {length:4} s {costs[-1]}  ({description})")

    short, long = costs
    time, memory = long.cpu_seconds / short.cpu_seconds, long.peak_bytes / short.peak_bytes
    print(f"  {time:.1f} times the CPU time (at most {TIME_TARGET})")
    print(f"  {memory:.1f} times the memory (at most {MEMORY_TARGET})")
    return time <= TIME_TARGET and memory <= MEMORY_TARGET
