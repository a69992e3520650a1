/* Polls that wait for dispatch, in their order, and only a few of each host. Safe in any thread. */
#pragma once

#include "collector/control/channels.h"

enum { MAX_BATCH_POLLS = 500 };

typedef struct Backlog Backlog;

Backlog *backlog_new(void);
void backlog_free(Backlog *backlog);

/** Takes the inquiry, unless its host has too many waiting already. */
bool backlog_offer(Backlog *backlog, Inquiry *inquiry);

/** Takes back one that could not be served yet, ahead of its host's later ones. */
void backlog_put_back(Backlog *backlog, Inquiry *inquiry);

unsigned backlog_length(Backlog *backlog);

/** Hands over up to MAX_BATCH_POLLS of different hosts. They count as waiting until the end. */
size_t backlog_begin_batch(Backlog *backlog, Inquiry **batch);
void backlog_end_batch(Backlog *backlog);

/** How long the first one has waited; 0 when there is none. */
int64_t backlog_delay_ms(Backlog *backlog);
