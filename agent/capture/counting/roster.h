/* The methods that one capture counts, and those that it has to skip. */
#pragma once

#include "agent/capture/counting/channel.h"
#include "agent/capture/counting/choice.h"

/* Each method of a running process is compiled again while its callers wait. */
enum { MAX_METHODS_WHEN_RUNNING = 20000, MAX_METHODS_AT_LAUNCH = 250000 };

typedef struct {
    Channel *channel;
    MethodChoice *choice;
    const CountingKind *kind;
    void *kind_state;
    bool is_tree;
    uint32_t limit; /* of `matched` */

    GPtrArray *modules, *methods; /* the methods are in the order of their counters */
    uint32_t matched, counter_count, modules_seen;
    size_t text_bytes;
    json_t *skipped; /* reason to {names[], more} */
} Roster;

/** The caller sets the members before `modules`, and owns what they point to. */
void roster_init(Roster *roster);
void roster_clear(Roster *roster);

/** Waits briefly for a module of the target, and has the tracer prepare its chosen methods. */
Error *roster_take_module(Roster *roster, bool *ret_found);

/** Whose first counter this is; or NULL. */
CountedMethod *roster_find(const Roster *roster, uint32_t counter);

/** Lists a method as skipped after all, and empties its offsets. */
void roster_drop(Roster *roster, CountedMethod *method, const char *reason);

/** One line for each reason for skipping. */
void roster_warn(const Roster *roster, json_t *warnings);
