/*
 * Spins, and adds up the short gaps in its own time, which is what interrupts take from it. It
 * answers each line of its input with the nanoseconds of gaps and of running in the next second.
 */
#include <stdint.h>
#include <stdio.h>
#include <time.h>

/* Longer gaps are another process's turn. */
enum { SHORTEST_GAP_NS = 1000, LONGEST_GAP_NS = 200000, SECOND_NS = 1000000000 };

static int64_t now_ns(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * SECOND_NS + now.tv_nsec;
}

int main(void)
{
    volatile char stack[65536]; /* so that each sample copies as much as it ever does */
    for (size_t i = 0; i < sizeof(stack); i++)
        stack[i] = 0;
    for (char line[16]; fgets(line, sizeof(line), stdin);) {
        int64_t gaps_ns = 0, ran_ns = 0;
        for (int64_t last_ns = now_ns(); ran_ns < SECOND_NS;) {
            int64_t step_ns = now_ns() - last_ns;
            last_ns += step_ns;
            ran_ns += step_ns < LONGEST_GAP_NS ? step_ns : 0;
            gaps_ns += step_ns < LONGEST_GAP_NS && step_ns > SHORTEST_GAP_NS ? step_ns : 0;
        }
        printf("%lld %lld\n", (long long)gaps_ns, (long long)ran_ns);
        fflush(stdout);
    }
    return 0;
}
