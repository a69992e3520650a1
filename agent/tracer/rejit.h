/*
 * Has the runtime compile chosen methods again with counters in them, and go back afterwards. Calls
 * that are under way keep the code that they began with. Functions that return text give NULL, or
 * the reason for a failure.
 */
#pragma once

#include "agent/tracer/modules.h"

/** Rewrites the method's IL, with `counters[i]` counting at `offsets[i]`. Nothing runs it yet. */
const char *rejit_prepare(Module *module, Token method, const uint32_t *offsets, size_t count,
                          uint64_t *counters, uint32_t id);

/** Replaces the methods that were prepared since the last time, and those that inlined them. */
const char *rejit_apply(void);

/** Writes the ids of up to `limit` methods that the runtime would not replace. */
size_t rejit_list_failures(uint32_t *ids, size_t limit);

/** Gives every touched method its original code, and forgets them all. */
const char *rejit_revert(void);

/** The runtime is about to compile the method. True if it was none of ours, and needs reverting. */
bool rejit_on_compiling(ModuleId module, Token method, ClrObject *control);

void rejit_on_failure(ModuleId module, Token method);
