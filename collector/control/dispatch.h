/*
 * Reconciles agents with the database: records what each poll reports, and answers with the host's
 * runs as soon as they differ from what the agent knows. A job that another collector accepted is
 * found within a second.
 */
#pragma once

#include "collector/control/channels.h"
#include "collector/store/store.h"

typedef struct Dispatch Dispatch;

/** Port 0 takes a free one, and sets it in `address`. */
Error *dispatch_start(Store *store, Address *address, Dispatch **ret);
void dispatch_stop(Dispatch *dispatch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dispatch, dispatch_stop)

Channels *dispatch_channels(Dispatch *dispatch);

/**
 * ERROR_UNAVAILABLE while polls wait long. More agents would then make those that are here give up
 * and come again, each with its whole process list.
 */
Error *dispatch_check_room(Dispatch *dispatch);

/** Says that there are runs to deliver. */
void dispatch_wake(Dispatch *dispatch);
