/* Presets, schedules, triggers and retention rules in the form that would create them again. */
#pragma once

#include "collector/store/store.h"

/** *ret maps names to definitions, in the order of their names. `name` narrows it, or is NULL. */
Error *store_find_definitions(Db *db, const char *section, const char *name, json_t **ret);
