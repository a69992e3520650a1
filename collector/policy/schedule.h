/* Starts the jobs of schedules when they are due, and records how they end. */
#pragma once

#include "collector/store/store.h"

typedef struct Scheduler Scheduler;

Scheduler *scheduler_start(Store *store);
void scheduler_stop(Scheduler *scheduler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scheduler, scheduler_stop)
