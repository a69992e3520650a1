/*
 * The processes of this host, and what can be told about them from /proc and their files. Nothing
 * here connects to a socket, so looking never disturbs a process.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/json.h"

typedef struct {
    pid_t pid;            /* as this host numbers it */
    uint64_t start_ticks; /* tells apart processes that had the same pid */
    bool dotnet;
    json_t *labels;   /* every built-in process label but `host` */
    char *problem;    /* why it cannot be captured, or NULL; reads on after "pid N: " */
    const char *hint; /* what to do about the problem, or NULL */
    char *socket;     /* the diagnostics socket's path as the process sees it, or NULL */
} Process;

/** Fails only when there is no such process; one that cannot be captured has a `problem`. */
Error *process_inspect(pid_t pid, Process **ret);

/** The problem as an error, or NULL. */
Error *process_check(const Process *process);

void process_free(Process *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Process, process_free)

/* Lists processes again and again, inspecting only those that changed. Not thread-safe. */
typedef struct Scanner Scanner;

Scanner *scanner_new(void);
void scanner_free(Scanner *scanner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scanner, scanner_free)

/** Every live user process, as Process pointers that are good until the next scan. */
const GPtrArray *scanner_scan(Scanner *scanner);
