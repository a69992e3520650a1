/*
 * One process's directory in /proc, and the files that the process sees. The handle stays with
 * that process: once it has gone, everything fails, even if its pid is used again.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

typedef struct {
    char name[64], state;
    bool is_kernel, is_exiting;
    uint32_t threads;
    uint64_t cpu_ns, start_ticks, rss_bytes;
    uint64_t image; /* changes with exec; constant when we may not look */
} ProcStat;

typedef struct {
    int fd;
    pid_t pid, inner_pid; /* as this host and as the process itself number it */
    uid_t uid;
    ProcStat stat; /* at the time of opening */
} Proc;

/** ERROR_NOT_FOUND when no live process has this pid. */
Error *proc_open(pid_t pid, Proc **ret);
void proc_free(Proc *proc);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Proc, proc_free)

/** Up to `limit` bytes of a file under `directory`; NULL, with errno, when it cannot be read. */
GString *proc_read(int directory, const char *path, size_t limit);

/* The fields of a `stat` file, as proc(5) numbers them. */
enum {
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_THREADS = 20,
    STAT_START_TICKS = 22,
    STAT_RESIDENT_PAGES = 24,
    STAT_CODE_END = 27,
    STAT_STACK_START = 28,
    STAT_EXIT_CODE = 52,
};

typedef struct {
    char name[64], state;
    uint64_t numbers[STAT_EXIT_CODE + 1];
} StatFields;

bool proc_read_stat_fields(int directory, const char *path, StatFields *ret);

/** Reads a `stat` file of a process or thread. */
bool proc_read_stat(int directory, const char *path, ProcStat *ret);

typedef struct {
    uint64_t busy, all;
} HostTicks;

/** Of all cores since boot; zeros when unreadable. What a hypervisor stole counts as busy. */
HostTicks proc_read_host_ticks(void);

/** Whether the process has exited and only waits for its parent. */
bool proc_stat_is_dead(const ProcStat *stat);

/** The process's `status` file; NULL once it has gone. */
GString *proc_read_status(const Proc *proc);

/** The number after `label` at the start of a line; else `fallback`. `text` may be NULL. */
uint64_t proc_labelled_number(const GString *text, const char *label, uint64_t fallback);

/** The last number on the line of a `status` file that starts with `key`; else `fallback`. */
int64_t proc_status_number(const GString *status, const char *key, int64_t fallback);

/** The ids in a directory such as /proc or a process's `task`, as pid_t; empty on failure. */
GArray *proc_list_ids(int directory, const char *path);

/** The target of a link such as `exe` or `cwd`, or NULL. */
char *proc_read_link(const Proc *proc, const char *name);

/** Calls `visit` on each line of a file that may be long, until it returns true. */
void proc_find_line(const Proc *proc, const char *name, bool (*visit)(void *context, char *line),
                    void *context);

/** The process's variable among `environment`, the content of its `environ`; or NULL. */
const char *proc_variable(const GString *environment, const char *name);

/**
 * Finds a path as the process would, never leaving its root, and gives an O_PATH descriptor if
 * the file is of `type` (S_IFREG, S_IFSOCK). Nothing is opened, so a device or pipe is harmless.
 */
Error *proc_resolve(const Proc *proc, const char *path, mode_t type, int *ret_fd);

/** Opens a regular file that the process itself could read, for reading. */
Error *proc_open_own_file(const Proc *proc, const char *path, int *ret_fd);

/** The start of a regular file that the process itself could read; NULL otherwise. */
GString *proc_read_own_file(const Proc *proc, const char *path, size_t limit);

/** Its words between spaces; NULL once it has gone. */
char *proc_command_line(const Proc *proc);
