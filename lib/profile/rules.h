/*
 * The part of PerfView's pipeline that looks at one frame at a time: what the groups rename it to,
 * and which exclude, fold and include patterns it then matches. Not thread-safe.
 */
#pragma once

#include "lib/profile/frames.h"
#include "lib/profile/pattern.h"
#include "lib/profile/presets.h"

enum { MAX_PATTERNS = 1000, MAX_INCLUDES = 64, MAX_MATCHING_SECONDS = 10 };

/* Each list is NULL or ends with NULL; each of its strings may hold several items split by ';'. */
typedef struct {
    const char *const *groups, *const *folds, *const *includes, *const *excludes;
    const char *const *processes, *const *threads; /* a number is an id, anything else a pattern */
    GroupBy group_by;                              /* for frames that no group matched */
    bool just_my_code;                             /* the same */
} RuleTexts;

typedef enum {
    OWNER_USER,      /* every frame, unless just_my_code is set */
    OWNER_FRAMEWORK, /* its cost goes to the user's frame above it */
    OWNER_NOBODY,    /* a marker, or code that nothing is known of */
} Owner;

typedef struct {
    uint64_t includes; /* a bit for each include pattern that it matches */
    FrameId name;      /* in the table of new names */
    FrameId group;     /* the same for members of one entry group; 0 outside any */
    uint8_t owner;
    bool excluded, folded;
} Verdict;

typedef struct Rules Rules;

/** A malformed pattern is misuse. */
Error *rules_compile(const RuleTexts *texts, Rules **ret);
void rules_free(Rules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rules, rules_free)

/**
 * `directory` is that of the frame's module, or "". The new name is interned in `names`. Fails once
 * matching has taken MAX_MATCHING_SECONDS of CPU time over all calls.
 */
Error *rules_judge(Rules *rules, const Frame *frame, const char *directory, FrameTable *names,
                   Verdict *ret);

/** The bits that a stack must gather from its frames to be included. */
uint64_t rules_all_includes(const Rules *rules);

/** Whether a verdict says no more than a name, whatever the directory. */
bool rules_only_name(const Rules *rules);

/** Whether a verdict can depend on the directory. */
bool rules_use_directories(const Rules *rules);

/* Any one item must match; without items everything does. An id of 0 is unknown. */
Error *rules_want_process(Rules *rules, uint64_t pid, const char *name, bool *ret);
Error *rules_want_thread(Rules *rules, uint64_t tid, const char *name, bool *ret);
