/*
 * What the collector has yet to hear of this host's firings, and its verdicts on those that ask.
 * Settled ones wait on disk, through an outage and a restart. Safe in any thread.
 */
#pragma once

#include "lib/base/json.h"
#include "proto/control.pb-c.h"

typedef struct Firings Firings;

/** Reads what an earlier agent left in `directory`. */
Firings *firings_open(const char *directory);
void firings_free(Firings *firings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Firings, firings_free)

/**
 * `firing` is {id, rule, pid, start_ticks, labels, cause, at_us}, and is copied. This replaces what
 * was said of that id before, and drops a verdict on it. `reason` may be NULL.
 */
void firings_tell(Firings *firings, const json_t *firing, Pb__Firing__State state,
                  const char *reason);

/** {taken, reason, retry_ms}, once; NULL while there is none. */
json_t *firings_take_verdict(Firings *firings, const char *id);

/** False once asking is known to be in vain. */
bool firings_can_be_heard(const Firings *firings);
void firings_note_link(Firings *firings, bool is_up);

bool firings_have_news(Firings *firings);
void firings_report(Firings *firings, Pb__Poll *poll, GPtrArray *owned);

/** Forgets what the answered poll said, and keeps the verdicts. */
void firings_acknowledge(Firings *firings, const Pb__Poll *poll, const Pb__Orders *orders);
