/*
 * The judging of one condition. Each family of conditions has a Watcher, in a file of its own.
 * Watchers are given every time, on the monotonic clock, so tests can drive them.
 */
#pragma once

#include "agent/capture/conditions/mailbox.h"
#include "agent/capture/conditions/needs.h"
#include "agent/target/target.h"
#include "lib/dotnet/event_types.h"

typedef struct Watcher Watcher;

typedef struct {
    const Watcher *watcher;
    const Condition *condition;
    const Target *target;
    int64_t sustained_ns;
    Mailbox *mailbox;
    Searcher *searcher; /* if the condition has an expression */
    void *state;        /* the watcher's, which starts as zeros */
} Watch;

/* Valid during the call. */
typedef struct {
    EventType *type;
    int64_t at_ns;
    uint64_t thread;
    const uint8_t *activity; /* GUID_BYTES, or NULL */
    uint32_t pointer_size;
    Cursor payload;
} LiveEvent;

/* Each function may be NULL. */
struct Watcher {
    size_t state_bytes;
    Error *(*start)(Watch *watch, Needs *needs);
    /** About ten times a second. */
    void (*tick)(Watch *watch, int64_t now_ns);

    /** Asked once for each type of event. */
    bool (*wants)(Watch *watch, EventType *type);
    void (*event)(Watch *watch, const LiveEvent *event);
    /** Its events come in order of time, and so a little later. */
    bool in_order;
    /** It has had every event up to this time. */
    void (*caught_up)(Watch *watch, int64_t until_ns);
    /** Some events will never come. */
    void (*missed)(Watch *watch);

    /** The process has ended, and all its events have come. */
    void (*ended)(Watch *watch, int64_t at_ns);
    /** Also after a start that failed. */
    void (*clear)(Watch *watch);
};

extern const Watcher usage_watcher, counter_watcher, gc_pause_watcher, gen2_watcher,
    request_watcher, exception_watcher, log_watcher, event_watcher, exit_watcher;

/** Borrows everything. Free the watch after an error too. */
Watch *watch_new(const Condition *condition, const Target *target, int64_t sustained_ms,
                 Mailbox *mailbox);
void watch_free(Watch *watch);

/* Each text may be NULL. There is a value only with a unit, which may be "". */
typedef struct {
    int64_t at_ns;
    const char *message, *path;
    double value;
    const char *unit;
} Sighting;

void watch_fire(Watch *watch, Sighting sighting);

/** The condition's text is put before it. */
void watch_warn(Watch *watch, const char *format, ...) G_GNUC_PRINTF(2, 3);

/**
 * Whether it is time to fire, after a reading that stands for the time from `from_ns` to `at_ns`.
 * *since_ns starts as 0, and keeps when the limit was crossed.
 */
bool watch_sustains(const Watch *watch, double value, int64_t from_ns, int64_t at_ns,
                    int64_t *since_ns);

/**
 * Fires if the condition has no expression, or that matches "HEAD: BODY" or either part. `head`
 * may be NULL. Warns when it cannot tell.
 */
void watch_fire_on_match(Watch *watch, const char *head, const char *body, Sighting sighting);

static inline json_t *live_event_fields(const LiveEvent *event)
{
    return event_type_decode(event->type, event->payload, event->pointer_size);
}
