/*
 * A user's regular expression (PCRE2, ignoring case), matched against text that a target wrote.
 * Neither can stall the searcher. GRegex is not used because it can bound only the steps from each
 * start, and not a match's time. An Expression is immutable; each thread has its own Searcher.
 */
#pragma once

#include "lib/base/error.h"

enum { MAX_MATCHED_BYTES = 16384 }; /* of a text; the rest is not looked at */

typedef struct Expression Expression;

/** `pattern` is valid UTF-8. Misuse sets *ret_fault to the place in it. */
Error *expression_compile(const char *pattern, const char **ret_fault, Expression **ret);
void expression_free(Expression *expression);

/** Whether it may hold ^ or $, and so match a part of a text and yet not the whole. */
bool expression_has_anchors(const Expression *expression);

typedef enum { MATCH_NO, MATCH_YES, MATCH_GAVE_UP } Match;

/* Allows one match 20 ms of CPU time, and the costly ones together a fifth of a core. */
typedef struct Searcher Searcher;

/** Borrows the expression. */
Searcher *searcher_new(const Expression *expression);
void searcher_free(Searcher *searcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Searcher, searcher_free)

/** `text` is valid UTF-8. */
Match searcher_run(Searcher *searcher, const char *text);
