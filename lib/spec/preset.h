/*
 * Presets: a kind and some of its options under one name. As JSON one is {name, kind, options,
 * description}. The built-in ones are here, and the collector stores the others.
 */
#pragma once

#include "lib/base/options.h"

/** Those named for symptoms, with "built_in" true. */
json_t *presets_built_in(void);

/** NULL when no built-in one has that name. */
json_t *preset_find_built_in(const char *name);

/** Refuses a name that means something already, and options that no capture could use. */
Error *preset_check(const char *name, const char *kind, const Options *options);

/** Adds the preset's options beneath the given ones, which win; those that repeat add up. */
Error *preset_apply(const json_t *preset, Options *options);

/** The error for a name that is neither a kind nor a preset. */
MUST_USE NEVER_NULL Error *preset_unknown(const char *name);
