/* The methods that a capture has touched, by module and token. */
#pragma once

#include "agent/tracer/clr.h"
#include "agent/tracer/il_rewrite.h"

typedef struct {
    ModuleId module;
    Token token;
    uint32_t counter; /* its first; 0 for a method that only had a chosen one inlined */
    IlRewritten code; /* owned */
    bool requested, failed;
} Chosen;

/** All else needs the lock. Do not hold it while asking the runtime for anything that can wait. */
void chosen_lock(void);
void chosen_unlock(void);

/** Finds or adds one; NULL without memory. Adding moves the others. */
Chosen *chosen_add(ModuleId module, Token token);

Chosen *chosen_find(ModuleId module, Token token);

/** All of them, in the order of adding. */
Chosen *chosen_all(uint32_t *ret_count);

void chosen_clear(void);

/** Takes the lock itself. 0 unless the method is chosen. */
uint32_t chosen_counter(ModuleId module, Token token);
