/* Respells the parts of an IL method name in C#. For names.c. */
#pragma once

#include "lib/base/error.h"

/** Stands for the parameters of a source method, which generated code does not tell. */
#define UNKNOWN_PARAMETERS "(...)"

typedef struct {
    const char *at, *end;
} Text;

/**
 * Appends "Namespace.Type`1[Argument]+Nested.Method" as C#, and then `parameters`, given without
 * their parentheses. False, with `out` in any state, when the path is no .NET method's.
 */
bool spell_method(Text path, Text parameters, bool known_il, GString *out);
