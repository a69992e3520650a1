/*
 * usage: busy SCENARIO
 * One thread repeats the scenario. The main thread answers lines until its input ends: "share"
 * with the split's own timing, and a library's path, once that runs in place of the one before.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "work.h"

static char buffer[1 << 20];

SEPARATE static void burn(void)
{
    SPIN(100000);
}

SEPARATE static int compare(const void *a, const void *b)
{
    burn();
    return *(const char *)a - *(const char *)b;
}

/* The stack passes through libc, which has no frame pointers. */
SEPARATE static void sort(void)
{
    qsort(buffer, 8, 1, compare);
    STAY();
}

/* It stays at the bottom for long, since some processors are slow to return from so deep. */
SEPARATE static void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        for (int i = 0; i < 100; i++)
            burn();
    STAY();
}

SEPARATE static void deep(void)
{
    recurse(300);
    STAY();
}

SEPARATE static void bottomless(void)
{
    recurse(20000);
    STAY();
}

SEPARATE static void on_signal(int number)
{
    burn();
    STAY();
}

SEPARATE static void interrupt(void)
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    STAY();
}

SEPARATE static void read_clock(void)
{
    clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
    STAY();
}

SEPARATE static void read_zeros(void)
{
    static int fd;
    fd = fd ?: open("/dev/zero", O_RDONLY);
    if (read(fd, buffer, sizeof(buffer)) < 0)
        abort();
}

static _Atomic long burning_ns, copying_ns;

static long thread_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

SEPARATE static void copy(void)
{
    memmove(buffer + 64, buffer, sizeof(buffer) - 64);
    STAY();
}

SEPARATE static void split(void)
{
    static unsigned seed;
    int turns = 4 + rand_r(&seed) % 8; /* a steady cycle would fall into step with the sampler */
    long before = thread_ns();
    if (burning_ns < 3 * copying_ns) {
        for (int i = 0; i < turns; i++)
            burn();
        burning_ns += thread_ns() - before;
    } else {
        for (int i = 0; i < turns; i++)
            copy();
        copying_ns += thread_ns() - before;
    }
}

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

static void *block(void *kind)
{
    if (kind)
        pthread_mutex_lock(&held);
    for (;;)
        sleep(1);
}

SEPARATE static void crowd(void)
{
    pthread_mutex_lock(&held);
    for (int i = 0; i < 50; i++)
        pthread_create(&(pthread_t){0}, NULL, block, i % 2 ? &held : NULL);
    for (;;)
        burn();
}

static const char *_Atomic wanted_plugin;

SEPARATE static void plugins(void)
{
    static void *library;
    static void (*run)(void);
    if (wanted_plugin) {
        if (library)
            dlclose(library);
        library = dlopen(wanted_plugin, RTLD_NOW);
        if (!library)
            abort();
        run = dlsym(library, "plugin_run");
        printf("%p\n", (void *)run);
        fflush(stdout);
        wanted_plugin = NULL;
    }
    if (run)
        run();
    else
        usleep(1000);
    STAY();
}

static const struct {
    const char *name;
    void (*step)(void);
} scenarios[] = {
    {"sort", sort},        {"deep", deep},        {"bottomless", bottomless},
    {"signal", interrupt}, {"clock", read_clock}, {"zeros", read_zeros},
    {"split", split},      {"crowd", crowd},      {"plugins", plugins},
};

SEPARATE static void *worker(void *step)
{
    for (;;)
        ((void (*)(void))step)();
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < sizeof(scenarios) / sizeof(*scenarios); i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            pthread_create(&(pthread_t){0}, NULL, worker, scenarios[i].step);
    puts("ready");
    for (char line[4096]; fflush(stdout) == 0 && fgets(line, sizeof(line), stdin);) {
        line[strcspn(line, "\n")] = '\0';
        if (strcmp(line, "share") == 0)
            printf("%f\n", (double)burning_ns / (double)(burning_ns + copying_ns));
        else
            for (wanted_plugin = line; wanted_plugin;)
                usleep(1000);
    }
    _exit(0);
}
