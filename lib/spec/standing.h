/* What a standing trigger takes, beside the options of its capture. Every error is misuse. */
#pragma once

#include "lib/spec/spec.h"

#define DEFAULT_FLEET_WINDOW "1h"

enum { MAX_FLEET_LIMIT = 100000 };

/** --when. */
extern const OptionSpec standing_options[];

/** False for the options of a capture that a trigger refuses, or has as --when. */
bool standing_offers(const char *option);

/** The capture that waits for the conditions of --when. It adds them to any --stop-on. */
Error *standing_spec_parse(const char *kind, Options *options, CaptureSpec **ret);

/** Its spec_settings, without a duration. */
json_t *standing_settings(const CaptureSpec *spec);

/** Those of the heap or dump that follows a firing. */
json_t *standing_plain_settings(const json_t *settings);

/* Each is 0 for none. */
typedef struct {
    int64_t fleet_limit, fleet_window_ms;
    int64_t expires_ms, expires_at_us; /* from now, or else at this time */
} StandingLimits;

/** Reads the members fleet_limit, fleet_window and expires of a request's body. */
Error *standing_limits_parse(const json_t *body, StandingLimits *ret);
