/*
 * Where the statements of a target's methods begin, by the PDB that lies beside their assembly or
 * in it. Both files are read only in the sandboxed helper, and must be of the build that is loaded.
 */
#pragma once

#include "agent/capture/counting/counting.h"

typedef struct Statements Statements;

Statements *statements_new(Capture *capture);
void statements_free(Statements *statements);

/**
 * Appends to `sites` a Site for each statement, in order of offset: none for a method that the
 * compiler wrote. Without a usable PDB it sets *ret_skip, which lasts until the next call. It is
 * quickest when a module's methods come together, in order of token.
 */
Error *statements_find(Statements *statements, const CountedMethod *method, GArray *sites,
                       const char **ret_skip);

/** Holds the documents of those sites. */
Sites *statements_sites(const Statements *statements);
