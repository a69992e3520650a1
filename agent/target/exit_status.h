/*
 * How a process ended that need not be our child. A zombie shows its status in /proc; once it has
 * been reaped, Linux 6.15 keeps the status for a pidfd; and before that version the kernel's
 * process events tell those who may listen.
 */
#pragma once

#include "agent/target/procfs.h"

enum { EXIT_BY_ZOMBIE = 1, EXIT_BY_PIDFD = 2, EXIT_BY_EVENTS = 4, EXIT_BY_ANY_MEANS = 7 };

typedef struct ExitWitness ExitWitness;

/** Make it while the process lives. Borrows `proc`. */
ExitWitness *exit_witness_new(const Proc *proc, unsigned means);
void exit_witness_free(ExitWitness *witness);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ExitWitness, exit_witness_free)

/** Whether it can tell however quickly the parent reaps. */
bool exit_witness_is_sure(const ExitWitness *witness);

/** Call it now and then, or the ends of threads crowd out that of the process. */
void exit_witness_listen(ExitWitness *witness);

/** After the process has ended: its status as waitpid gives it, if that can be known. */
bool exit_witness_tell(ExitWitness *witness, int *ret_status);
