/*
 * Named options as text, checked against tables. A command line, an HTTP query, a config file and
 * a job all fill the same structure, so each option is described and interpreted once.
 * Every error here is misuse.
 */
#pragma once

#include <stdio.h>

#include "lib/base/json.h"

typedef struct {
    const char *name;       /* without dashes */
    const char *value_name; /* NULL for a flag */
    const char *help;
    char letter;                /* the short form, or 0 */
    bool repeats;               /* otherwise giving it twice is misuse */
    const char *const *choices; /* for a form to offer, ending with NULL; or NULL */
} OptionSpec;

/** A NULL-terminated list of tables, each of which ends with an empty row. */
typedef const OptionSpec *const *OptionGroups;
#define OPTION_GROUPS(...) ((const OptionSpec *const[]){__VA_ARGS__, NULL})

#define FOR_EACH_SPEC(spec, groups)                                                                \
    for (OptionGroups group_ = (groups); group_ && *group_; group_++)                              \
        for (const OptionSpec *spec = *group_; spec->name; spec++) /* NOLINT: spec is a name */

typedef struct {
    json_t *values;       /* name to array of strings, byte for byte as given */
    GPtrArray *arguments; /* what was no option, in order */
    unsigned literal;     /* how many of those, the last ones, followed "--" */
} Options;

Options *options_new(void);
void options_free(Options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Options, options_free)

const OptionSpec *options_find(OptionGroups groups, const char *name);

/** Adds one option. A flag takes NULL, "", true or false; an unknown name gets a suggestion. */
Error *options_add(Options *options, OptionGroups groups, const char *name, const char *value);

/** Adds the words of a command line after the command's name. `words` ends with NULL. */
Error *options_add_words(Options *options, OptionGroups groups, char *const *words);

/** Adds the members of an object whose values are scalars or arrays of them. */
Error *options_add_json(Options *options, OptionGroups groups, const json_t *object);

/** The given options that `groups` know, in the form that options_add_json reads. */
json_t *options_to_json(const Options *options, OptionGroups groups);

bool options_has(const Options *options, const char *name);
size_t options_count(const Options *options, const char *name);
const char *options_nth(const Options *options, const char *name, size_t index);

/** The value, or NULL when the option was not given. */
const char *options_text(const Options *options, const char *name);

/** The argument at `index`, or NULL. */
const char *options_argument(const Options *options, size_t index);

/* These leave *value, the default, alone when the option was not given. */
Error *options_integer(const Options *options, const char *name, int64_t min, int64_t max,
                       int64_t *value);
Error *options_duration(const Options *options, const char *name, int64_t *value_ns);
Error *options_size(const Options *options, const char *name, uint64_t *value_bytes);
Error *options_time(const Options *options, const char *name, int64_t now_us, int64_t *value_us);

/** `choices` ends with NULL; *index is the position of the given one. */
Error *options_choice(const Options *options, const char *name, const char *const *choices,
                      int *index);

/** Adds each KEY=VALUE of a repeated option to `labels`. */
Error *options_labels(const Options *options, const char *name, json_t *labels);

void options_print_help(FILE *out, OptionGroups groups);
