/* SIGINT, SIGTERM and SIGHUP as events to wait for, in place of handlers. */
#pragma once

#include "lib/base/error.h"

/** Call it before any thread starts. It also ignores SIGPIPE. */
void signals_block_stop(void);

/** Whether one arrived within the time; it is then consumed. */
bool signals_wait_for_stop(int64_t timeout_ms);

/** The same, giving its number or 0. A terminal's Ctrl-C has reached the whole process group. */
int signals_take_stop(int64_t timeout_ms, bool *ret_from_terminal);

/** For a reader of a trace: while it is suspended, its target cannot even exit. */
void signals_ignore_suspension(void);
