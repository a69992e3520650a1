/*
 * Notices that a recording may get no more of ILogger's messages, which happens when any other
 * session that reads them ends; see conditions/log_filter.h.
 */
#pragma once

#include "agent/capture/session.h"

#define LOG_LOSS_WARNING                                                                           \
    "another trace of the process ended meanwhile; if that one read ILogger, later log messages "  \
    "are missing from this one"

/* It begins as zeros. */
typedef struct {
    bool happened;
    int64_t look_at_ms;
    unsigned foreign, lasting; /* other tools' connections: at the last look, and at the last two */
} LogLoss;

/** Call it between waits. True when it happens, and then once a second. Accepts a NULL session. */
bool log_loss_look(LogLoss *loss, const Session *session);
