/* SIGINT, SIGTERM and SIGHUP as events to wait for, in place of handlers. */
#pragma once

#include "lib/base/error.h"

/** Call it before any thread starts. It also ignores SIGPIPE. */
void signals_block_stop(void);

/** Whether one arrived within the time; it is then consumed. */
bool signals_wait_for_stop(int64_t timeout_ms);
