/*
 * The modules that a capture has met, numbered from 1 in the order in which the agent learns of
 * them. Between captures nothing is kept. The runtime's threads call only the last three functions.
 */
#pragma once

#include "agent/tracer/clr.h"

typedef struct {
    ModuleId id;
    uint32_t flags;
    _Atomic bool unloaded, has_chosen;
    char *name, *path;
    Token increment;     /* 0 until it is needed */
    const char *refusal; /* why there can be none, or NULL */
} Module;

/**
 * With `holds`, each thread that loads a module waits for modules_next to move past it. One that
 * runs on after waiting too long adds to `late_count`, until modules_forget.
 */
void modules_watch(bool holds, uint64_t *late_count);

/** Adds those that were loaded before. */
void modules_add_present(void);

/** Releases any held threads, and forgets all. */
void modules_forget(void);

/** The number of the next one, or 0 when none comes in time. */
uint32_t modules_next(int wait_ms);

/** NULL for a wrong number. */
Module *modules_get(uint32_t number);

bool modules_has_chosen(ModuleId id);
void modules_on_loaded(ModuleId id);
void modules_on_unloading(ModuleId id);
