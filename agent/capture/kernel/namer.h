/*
 * Puts into a file the names of the code that one process's stacks run through, and of no other:
 * managed methods as rundown events, native and kernel code as mappings and symbols. A name goes in
 * at its first use, so a file that is cut short has them too. Not thread-safe.
 */
#pragma once

#include "agent/sampler/unwind.h"
#include "lib/dotnet/universal.h"

typedef struct Namer Namer;

/** Borrows `code`, whose members may change, and `kernel`, which may be NULL. */
Namer *namer_new(const CodeSpace *code, const Image *kernel, bool with_il_maps);
void namer_free(Namer *namer);

void namer_begin(Namer *namer, UniversalWriter *file);

/** Call it before adding the event that has this stack. */
void namer_note(Namer *namer, const uint64_t *addresses, uint32_t depth, int64_t time_ns);

/** The share of this file's frames that a new rundown might name. */
double namer_unlisted_share(Namer *namer);

/** Whether the file lacks IL maps that a rundown may bring. */
bool namer_awaits_maps(const Namer *namer);

/** Says that a rundown is coming: what it leaves unnamed will not count as unlisted again. */
void namer_expect_list(Namer *namer);

/*
 * For a ring (lib/dotnet/universal_ring.h), whose names never end.
 */

/** Call it every few seconds: frames count for less as they age, and not at all before `oldest_ns`.
 */
void namer_age(Namer *namer, int64_t oldest_ns);

/** Adds each method again, just after its last use. */
void namer_restate(Namer *namer);

/** The same, after naming what namer_finish would. */
void namer_settle(Namer *namer, int64_t time_ns, bool all_known);

/** Has every name go in again at its next use. */
void namer_renew(Namer *namer);

/** Ends the file's names. With `all_known`, generated code that is no method is a stub. */
void namer_finish(Namer *namer, int64_t time_ns, bool all_known);
