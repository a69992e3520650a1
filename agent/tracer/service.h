/*
 * The library's socket and its one thread, which serves the agent and ends a capture whose agent
 * has gone or whose time is up.
 */
#pragma once

#include <stdbool.h>

bool service_listen(const char *directory);

/** Waits a while for the agent's first request, and answers it on the calling thread. */
void service_greet(void);

bool service_start(void);

/** Has methods reverted that the runtime recompiled after their capture had ended. */
void service_wake(void);

/** Removes the socket. Once this returns, the thread keeps away from the runtime. */
void service_shut_down(void);
