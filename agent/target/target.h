/*
 * A process that is being captured. A .NET runtime serves one command at a time, so all the
 * Targets of one process share a queue, and a command's deadline starts with its turn. A Target
 * belongs to one thread. It never blocks by itself: it waits through the caller's Waiter, which
 * goes on draining the caller's stream meanwhile.
 */
#pragma once

#include "agent/target/procfs.h"

/* How long a runtime may stay silent when it owes an answer. */
enum { TARGET_SILENCE_MS = 10000 };

typedef struct {
    /** Returns when `fd`, unless it is -1, can be read, and otherwise within a short time. */
    Error *(*wait)(void *context, int fd);
    void *context;
} Waiter;

typedef struct {
    Proc *proc;
    char *socket;
    int64_t patience_ms; /* TARGET_SILENCE_MS, unless its commands pause the process */
    Error *problem;      /* why it has no socket, or NULL */
} Target;

/** Fails, naming the cause, unless this very process is alive and can be captured. */
Error *target_open(pid_t pid, uint64_t start_ticks, Target **ret);

/** The same for any live process, with or without a runtime that can be reached. */
Error *target_open_any(pid_t pid, uint64_t start_ticks, Target **ret);

/** What target_open would have failed with, or NULL. */
Error *target_check_runtime(const Target *target);

void target_free(Target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)

bool target_is_alive(const Target *target);

/** The error for a target that has been silent for too long. */
MUST_USE NEVER_NULL Error *target_silence(const Target *target);

/** Connects to a socket of this very process, at a path as it sees it. It does not block. */
Error *target_connect(const Target *target, const char *path, int type, const char *purpose,
                      int *ret_fd);

/* The right to send commands, until it is freed. A Target that has it gets more at once. */
typedef struct Turn Turn;

Error *target_await_turn(const Target *target, Waiter waiter, Turn **ret);
void turn_free(Turn *turn);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Turn, turn_free)

/** Sends a command on a new connection, which does not block. */
Error *turn_send(const Turn *turn, const GByteArray *command, int *ret_fd);

/** Appends any whole reply to the empty `reply`. */
Error *turn_receive_reply(const Turn *turn, int fd, Waiter waiter, GByteArray *reply);

/** Returns once the runtime has answered a harmless command, so it is not frozen or paused. */
Error *target_ping(const Target *target, Waiter waiter);
