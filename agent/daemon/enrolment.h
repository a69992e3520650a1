/* The agent's own credential: kept in its data directory, and first got with a join token. */
#pragma once

#include "agent/daemon/settings.h"

/** *ret is NULL when the agent has not enrolled yet. */
Error *enrolment_load(const Settings *settings, char **ret_credential);

/** Enrols, and saves the credential. */
Error *enrolment_request(const Settings *settings, const atomic_bool *cancel,
                         char **ret_credential);
