/* What webhooks are told: a JSON object with "event", and with "text" for chat services. */
#pragma once

#include "lib/base/json.h"

/** Of what store_claim_delivery gives. */
json_t *notice_of_finding(const json_t *finding);

/** Of what store_claim_firing_delivery gives. */
json_t *notice_of_firing(const json_t *firing);
