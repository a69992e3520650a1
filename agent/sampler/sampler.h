/*
 * A perf_event ring for each CPU, the events that write into them, and a thread that empties them
 * into the feeds that subscribe. A record that no feed wants is dropped unread. Safe in any thread.
 */
#pragma once

#include "agent/sampler/feed.h"

typedef struct Sampler Sampler;

/** Each ring gets up to `ring_bytes`: less where the host's cap or the kernel's demands it. */
Error *sampler_new(size_t ring_bytes, Sampler **ret);

/** Every feed must have left. */
void sampler_free(Sampler *sampler);

/** The feed's records will carry `channel`. */
void sampler_subscribe(Sampler *sampler, Feed *feed, uint8_t channel);
void sampler_unsubscribe(Sampler *sampler, const Feed *feed);

/** Passes on all that the rings hold now. */
void sampler_drain(Sampler *sampler);

/**
 * Whether a ring was full and has had no record since. The kernel tells of its losses only with the
 * next one.
 */
bool sampler_hides_losses(Sampler *sampler);

/** The CPU time of the sampler's thread, divided among its feeds. */
int64_t sampler_cost_ns(Sampler *sampler);

typedef struct {
    struct perf_event_attr attr; /* what to count, and how often to take a sample */
    uint32_t stack_bytes;
    uint32_t tag;       /* for its samples */
    bool with_children; /* sampler_watch_process: the processes that it forks inherit it too */
} EventRequest;

/* One event, on every CPU, until it is freed or its sampler is. */
typedef struct Watch Watch;

/** Fails unless there are descriptors for this many more. */
Error *sampler_make_room(size_t watches);

/** `thread` is -1 for whatever runs. ERROR_NOT_FOUND when it has exited. `ret` may be NULL. */
Error *sampler_watch(Sampler *sampler, const EventRequest *request, pid_t thread, Watch **ret);

/** Watches the threads of the process, and those that they start. */
Error *sampler_watch_process(Sampler *sampler, const EventRequest *request, const Proc *proc);

/**
 * Events that are opened between these two start only with the second, in the same order. Opening
 * many takes seconds, in which nobody takes their records. None may be unwatched in between.
 */
void sampler_hold(Sampler *sampler);
Error *sampler_start(Sampler *sampler);

void watch_set_period(Watch *watch, uint64_t period);
void sampler_unwatch(Sampler *sampler, Watch *watch);
