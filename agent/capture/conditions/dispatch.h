/*
 * Hands the events of one live nettrace stream to watches, and tells them how far it has come and
 * whether any were lost. Its memory is bounded.
 */
#pragma once

#include "agent/capture/conditions/watch.h"

typedef struct Dispatch Dispatch;

/** Borrows the array of Watch. `started_ns` is just before the session was asked for. */
Dispatch *dispatch_new(const GPtrArray *watches, int64_t started_ns);
void dispatch_free(Dispatch *dispatch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dispatch, dispatch_free)

Error *dispatch_feed(Dispatch *dispatch, const void *data, size_t size, int64_t now_ns,
                     bool *ret_ended);

/** The stream has been silent for a whole wait of `waited_ms`, while the process could run. */
void dispatch_idle(Dispatch *dispatch, int waited_ms, int64_t now_ns);

/** Hands over what it has held back. */
void dispatch_finish(Dispatch *dispatch);
