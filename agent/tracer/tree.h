/*
 * The call tree of a launched process, built by hooks that the JIT puts at the entry and exit of
 * chosen methods. There is one in a process's life, and its hooks stay, idle, after the capture.
 */
#pragma once

#include "agent/tracer/clr.h"

/**
 * Only while the runtime initialises the library. `flags` are TRACER_START's, and `memory` stays
 * mapped for good. Returns NULL, or why it cannot be done.
 */
const char *tree_start(TracerMemory *memory, uint32_t flags);

/** Gives the method hooks when it is compiled. False without memory. */
bool tree_choose(ModuleId module, Token method, uint32_t id);

/** Charges the calls that are under way with their time so far. May be called again. */
void tree_stop(void);

bool tree_allows_inlining(FunctionId callee);

/* An exception passes through the frames of the calling thread, without their exit hooks. */
void tree_on_unwinding(FunctionId function);
void tree_on_unwound(void);
void tree_on_caught(FunctionId function);
