/*
 * Keeps ILogger's messages coming. Their filter holds for the whole process, and when any session
 * that reads them ends, the others get no more (.NET 8 and 10). So the filter is then set again, by
 * a second session that asks for no events.
 */
#pragma once

#include "agent/capture/conditions/mailbox.h"
#include "agent/capture/session.h"

typedef struct LogFilter LogFilter;

/** Borrows both. `session` reads the messages, and is drained during every wait. */
LogFilter *log_filter_new(Session *session, Mailbox *mailbox);

/** Call it between waits. It warns when it fails, and tries again later. */
void log_filter_keep(LogFilter *filter);

/** Stops its session. Accepts NULL. */
void log_filter_free(LogFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogFilter, log_filter_free)
