/*
 * The records on their way from samplers to one capture, put in order of time. Any thread may put;
 * everything else belongs to the capture's. Past a limit on memory, records count as lost.
 */
#pragma once

#include "agent/sampler/record.h"

typedef struct Feed Feed;

/** For the records of one process, or of all when `pid` is 0. */
Feed *feed_new(pid_t pid);
void feed_free(Feed *feed);

/**
 * Before any put: drops the samples of the processes that exist now, but for `member`, and of their
 * descendants. They would otherwise take the room of those that are wanted.
 */
void feed_keep_to_family(Feed *feed, pid_t member);

/** Whether the feed takes the records of this process; see record_peek_pid. */
bool feed_wants(const Feed *feed, pid_t pid);

/** The untagged samples of this channel only add detail: they go first, and not as lost. */
void feed_spare_samples(Feed *feed, uint8_t channel);

/** Takes `record`. */
void feed_put(Feed *feed, Record *record);

/** Shows `notice` the records that came since the last call, and keeps those that it wants. */
void feed_collect(Feed *feed, bool (*notice)(void *context, const Record *record), void *context);

/** Gives up the oldest collected record if it is no later than `until_ns`; otherwise NULL. */
Record *feed_take(Feed *feed, int64_t until_ns);

/** Whether records should be taken early, to make room. */
bool feed_is_crowded(const Feed *feed);

/** How many were lost since the last call. */
uint64_t feed_take_lost(Feed *feed);
