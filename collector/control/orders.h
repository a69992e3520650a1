/* Answers polls with each host's runs and the fleet's standing rules, reading for many at once. */
#pragma once

#include "collector/control/channels.h"
#include "collector/store/store.h"

/* What every answer has in common. */
typedef struct {
    Store *store;
    Channels *channels;
    json_t *rules;
    Pb__Pace pace;
} Bulletin;

/** The pace for a fleet with that many hosts online and runs under way. */
Pb__Pace orders_pace(int64_t hosts, int64_t runs);

/**
 * Answers each recorded inquiry that has news, whose hold is over, or whose orders have changed,
 * and closes the channel of one whose credential no longer holds. Marks both kinds as settled, also
 * those that it reached before a failure.
 */
Error *orders_answer(const Bulletin *bulletin, Inquiry *const *inquiries, size_t count);
