/*
 * An EventSource's settings hold for its whole process, so a second session would silently change
 * what the first one gets. A claim keeps this agent's captures from doing that. Thread-safe.
 */
#pragma once

#include "agent/target/procfs.h"
#include "lib/spec/provider.h"

typedef struct Claim Claim;

/** ERROR_CONFLICT when a claim on the same process disagrees. Borrows both until it is freed. */
Error *claim_take(const Proc *proc, const Provider *providers, Claim **ret);

void claim_free(Claim *claim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Claim, claim_free)
