/*
 * The parent of a launched command. All that the command starts inherits the port, and perhaps a
 * pipe as stderr, and would hang or die if nobody served them. So once the recorder has gone, even
 * by SIGKILL, this small process serves both, until the last descendant has ended.
 */
#pragma once

#include "agent/launch/port.h"

typedef struct {
    char *const *command; /* ends with NULL; the first is looked for in PATH */
    Port *port;
    bool pipes_stderr;
    bool frees_stdout; /* the command writes to our stderr instead */
    bool keeps_calls; /* the JIT is to turn none into a jump, which hides its caller, or into a loop
                       */
} KeeperSpec;

typedef struct {
    pid_t pid, command_pid;
    int link;        /* can be read when the command has ended */
    int stderr_pipe; /* for the recorder to relay while it lives; or -1 */
    int gate;
} Keeper;

/** Call it before any thread starts. The command's process exists then, and waits. */
Error *keeper_start(const KeeperSpec *spec, Keeper **ret);

/** Runs the command. ERROR_NOT_FOUND when there is no such program. */
Error *keeper_release(Keeper *keeper, const char *program);

/** Sends a signal to the command, unless it has ended. */
void keeper_signal(const Keeper *keeper, int number);

/** Waits for the command's wait status. */
Error *keeper_wait(const Keeper *keeper, int *ret_status);

/** Leaves the rest to the keeper. A command that was not released never runs. */
void keeper_free(Keeper *keeper);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keeper, keeper_free)
