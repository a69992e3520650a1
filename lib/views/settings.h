/* How a source's captures were taken: a JSON object of each setting to the list of its values. */
#pragma once

#include "lib/profile/origin.h"

void settings_add(json_t *settings, const Origin *origin);

/** One setting's values, as "15s, 30s". */
char *settings_format(const json_t *values);

/** Warns of each setting that both sides know, and in which they differ. */
void settings_compare(const json_t *base, const json_t *test, json_t *warnings);
