/*
 * One pattern of PerfView's language. It ignores case, is greedy and may match anywhere: `*` is any
 * run of characters, `%` any run of letters, digits, `_`, `.` and `?`, `^` the start, `|` an
 * alternative and `{…}` a capture. After a leading `@` comes a regular expression.
 *
 * Matching a wildcard pattern takes at most its length times the name's. A regular expression is
 * stopped after MAX_REGEX_STEPS. Not thread-safe.
 */
#pragma once

#include "lib/base/error.h"

enum {
    MAX_PATTERN_BYTES = 2048,
    MAX_REGEX_STEPS = 500000,
    MAX_REGEX_SUBJECT_BYTES = 8192, /* a regular expression sees no more of a name */
    MAX_CAPTURES = 10,              /* the whole match, then $1 to $9 */
};

typedef struct Pattern Pattern;

/* Byte offsets in the name. A capture that took no part is empty. */
typedef struct {
    bool found;
    int start[MAX_CAPTURES], end[MAX_CAPTURES];
} PatternMatch;

/** A malformed pattern is misuse, and the message gives the position. */
Error *pattern_compile(const char *text, Pattern **ret);
void pattern_free(Pattern *pattern);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pattern, pattern_free)

/** `name` is valid UTF-8. Fails only when a regular expression runs out of steps. */
Error *pattern_match(Pattern *pattern, const char *name, PatternMatch *ret);

/** Whether the pattern spells a path separator. */
bool pattern_has_path(const Pattern *pattern);

/** Replaces `out` by `template` with $1 to $9, $& and $$ filled in, stopping once past `limit`. */
void pattern_expand(const char *template, const char *name, const PatternMatch *match, size_t limit,
                    GString *out);
