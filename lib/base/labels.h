/* Labels are a JSON object of strings. An empty value is the same as no label. */
#pragma once

#include "lib/base/json.h"

enum { MAX_LABELS = 64, MAX_LABEL_NAME = 128, MAX_LABEL_VALUE = 1024 };

/** On an import that has the label `schedule`, so that the schedule's watch can leave it out. */
#define LABEL_IMPORTED "imported"

/** The length of the label name at the start of `text`; 0 when there is none. */
size_t label_name_length(const char *text);

bool label_name_is_valid(const char *name);

/** Sets a label from text that nobody has checked: it is made valid and cut to the limit. */
void labels_set(json_t *labels, const char *name, const char *value);

/** Adds "KEY=VALUE" as a user typed it. */
Error *labels_add_pair(json_t *labels, const char *pair);

/** Checks names, values and limits. */
Error *labels_check(const json_t *labels);

/** "a=1,b=2", sorted by name. */
char *labels_format(const json_t *labels);
