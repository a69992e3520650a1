/*
 * What a trigger waits for, such as cpu>80% or exception:Timeout; docs/conditions.md has the
 * language. Every error is misuse, and gives the position.
 */
#pragma once

#include "lib/base/options.h"
#include "lib/spec/expression.h"

enum { MAX_CONDITIONS = 16, MAX_CONDITION_BYTES = 1024 };

typedef enum {
    CONDITION_CPU,
    CONDITION_RSS,
    CONDITION_HOST_CPU,
    CONDITION_HOST_MEMORY,
    CONDITION_COUNTER,
    CONDITION_GC_PAUSE,
    CONDITION_GEN2_GC,
    CONDITION_REQUEST,
    CONDITION_EXCEPTION,
    CONDITION_LOG,
    CONDITION_EVENT,
    CONDITION_EXIT,
    CONDITION_CRASH,
} ConditionKind;

/* Any of these may be combined: != is BELOW | ABOVE. */
enum { COMPARE_BELOW = 1, COMPARE_EQUAL = 2, COMPARE_ABOVE = 4 };

typedef struct {
    ConditionKind kind;
    char *text;             /* as typed, without the space around it */
    unsigned comparison;    /* 0 for none */
    double limit;           /* percent, bytes, milliseconds, a status, or in a counter's unit */
    bool is_share;          /* a memory limit is in percent */
    bool blocking_only;     /* of gen2-gc */
    char *provider, *name;  /* of a counter or event */
    char *tags;             /* KEY=VALUE,... that a counter's series must have; or NULL */
    char *path;             /* of a request, where * is any text; or NULL */
    Expression *expression; /* or NULL */
} Condition;

/* Any of them will do. Immutable once parsed. */
typedef struct {
    Condition rows[MAX_CONDITIONS];
    size_t count;
} Conditions;

/** `texts` ends with NULL, and each is one condition. */
Error *conditions_parse(char *const *texts, Conditions **ret);
void conditions_free(Conditions *conditions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Conditions, conditions_free)

/** Whether only a .NET process can meet it. A log line may also come from a file. */
static inline bool condition_needs_runtime(const Condition *condition)
{
    return condition->kind >= CONDITION_COUNTER && condition->kind <= CONDITION_EVENT &&
           condition->kind != CONDITION_LOG;
}

/** Compares `value` with its limit. */
bool condition_holds(const Condition *condition, double value);

/** What the host decides for conditions, in the agent's config or for `record`; never a job. */
extern const OptionSpec condition_host_options[];
