/*
 * The standing rules of this host, and a follower for each process that one matches. The rules are
 * kept on disk, so they hold after a restart and while no collector answers. Safe in any thread.
 */
#pragma once

#include "agent/daemon/inventory.h"
#include "agent/daemon/sentry.h"
#include "agent/daemon/settings.h"

typedef struct Rules Rules;

/** Reads what an earlier agent left in the data directory. Borrows `settings`. */
Rules *rules_open(const Settings *settings, SentryPost post);

/** Ends every follower in order, keeping its data, and waits for that. */
void rules_wind_down(Rules *rules);
void rules_free(Rules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rules, rules_free)

/** Replaces the rules. NULL is none. */
void rules_obey(Rules *rules, const Pb__RuleSet *set);

/** Starts and stops followers as processes and rules come and go. Call it about every second. */
void rules_apply(Rules *rules, Inventory *inventory);

bool rules_have_news(const Rules *rules);

/** If there is news, or the poll is a channel's first, puts every follower's status into it. */
void rules_report(Rules *rules, Pb__Poll *poll, GPtrArray *owned);
