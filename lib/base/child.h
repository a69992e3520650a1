/* Starts other programs so that they cannot outlive this one. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

typedef struct {
    const char *const *arguments;   /* ends with NULL; the first is the program's path */
    const char *const *environment; /* NULL inherits ours */
    const char *directory;          /* NULL inherits ours */

    /* Descriptors to hand over, or 0 for the default. All others are closed. */
    int stdin_fd;             /* default: /dev/null */
    int stdout_fd, stderr_fd; /* default: ours */
    int extra_fd;             /* becomes CHILD_EXTRA_FD */
    bool inherits_fds;        /* it gets stdin and all else that we inherited, after all */

    bool own_session; /* keeps the terminal's Ctrl-C away, so that the parent orders the stop */
    uid_t uid;        /* with gid: the account to change to; 0 stays */
    gid_t gid;

    /* Sent when the calling *thread* ends, so start long-lived children from the main thread. */
    int death_signal;
} ChildSpec;

enum { CHILD_EXTRA_FD = 3 };

Error *child_start(const ChildSpec *spec, pid_t *ret_pid);

/** Waits for the child and returns its wait status. */
int child_wait(pid_t pid);

/** Sends `signal`, then SIGKILL after `grace_ms`, and returns the wait status. */
int child_stop(pid_t pid, int signal, int64_t grace_ms);

/** "exit status 1" or "signal 9 (Killed)". */
char *child_describe(int wait_status);

/** The first file `name` in `places`, which start at this program's directory; or NULL. */
char *child_find_file(const char *const *places, const char *name);

/** Finds fleetprof-PART beside the running program, or in the build tree. */
Error *child_find_program(const char *part, char **ret_path);
