/*
 * Which methods --methods names. Its patterns are those of the views, and match the names that
 * views show. A pattern looks into the framework's assemblies only if it says so: by having a
 * "MODULE!" part, or by beginning with "System." or "Microsoft.".
 */
#pragma once

#include "agent/capture/counting/counting.h"

typedef struct MethodChoice MethodChoice;

Error *method_choice_new(const char *patterns, MethodChoice **ret);
void method_choice_free(MethodChoice *choice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MethodChoice, method_choice_free)

/** Whether it can name methods of the core library, which all precompiled code may have inlined. */
bool method_choice_may_reach_core(const MethodChoice *choice);

/** Whether the module can have a chosen method. Those that follow are taken to be its. */
bool method_choice_enter(MethodChoice *choice, const CountedModule *module);

/** `name` is a whole tidy name. */
Error *method_choice_match(MethodChoice *choice, const char *name, bool *ret);

/** From now on, the state machine, lambdas and local functions of that method match too. */
void method_choice_add_inner(MethodChoice *choice, const char *name);
