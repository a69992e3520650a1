// Spends nearly all its time in one inlined call, until its input ends or for a number of rounds.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile long sink;

static inline __attribute__((always_inline)) long divide(long value, long by)
{
    return ((value / (by | 3) + by) / (by | 5) + by) / (by | 7) + by;
}

static __attribute__((noipa)) void mix(long rounds)
{
    long value = sink;
    for (long i = 0; i < rounds; i++)
        value = divide(value, i); // hot
    sink = value;
}

static void *run(void *unused)
{
    for (;;)
        mix(1000000); // call
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        mix(strtol(argv[1], NULL, 10));
        return 0;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, run, NULL);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    _exit(0);
}
