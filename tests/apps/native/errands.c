/*
 * usage: errands
 * Does the errand that each line names, and answers "done". A second thread sleeps throughout.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

enum { MIB = 1 << 20 };

static void *volatile sink;

SEPARATE static void map_memory(size_t bytes)
{
    sink = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SEPARATE static void keep(void)
{
    map_memory(8 * MIB);
    STAY();
}

SEPARATE static void churn(void)
{
    for (int i = 0; i < 20000; i++) {
        map_memory(4096);
        munmap(sink, 4096);
    }
}

SEPARATE static void churn_in_child(void)
{
    if (fork() == 0) {
        churn();
        usleep(100000);
        _exit(0);
    }
    wait(NULL);
}

SEPARATE static void align(void)
{
    static void *block;
    int (*volatile allocate)(void **, size_t, size_t) = posix_memalign; /* or it gets a local */
    if (allocate(&block, 64, 5000) == 0)
        free(block);
    STAY();
}

SEPARATE static void burn(void)
{
    SPIN(30000000);
}

SEPARATE static void exec_self(void)
{
    execl("/proc/self/exe", "errands", "done", NULL);
}

SEPARATE static void *hibernate(void *unused)
{
    for (;;)
        pause();
}

static const struct {
    const char *line;
    void (*run)(void);
} errands[] = {
    {"keep\n", keep},   {"churn\n", churn}, {"child\n", churn_in_child},
    {"align\n", align}, {"burn\n", burn},   {"exec\n", exec_self},
};

int main(int argc, char **argv)
{
    pthread_create(&(pthread_t){0}, NULL, hibernate, NULL);
    puts(argc > 1 ? argv[1] : "ready");
    for (char line[64]; fflush(stdout) == 0 && fgets(line, sizeof(line), stdin); puts("done"))
        for (size_t i = 0; i < sizeof(errands) / sizeof(*errands); i++)
            if (strcmp(line, errands[i].line) == 0)
                errands[i].run();
    _exit(0);
}
