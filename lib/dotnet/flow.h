/*
 * Follows work from thread to thread by the task events, so that what runs after an await, or in a
 * task, can stand under the code that started it, and under its request.
 */
#pragma once

#include "lib/dotnet/survey.h"

#define MAX_FLOW_STEPS 100000000

typedef struct Flow Flow;

/** *ret is NULL when the trace has nothing to follow. */
Error *flow_read(const Survey *survey, Flow **ret);
void flow_free(Flow *flow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flow, flow_free)

/** Gives the sample its logical stack, and where the options say so its request for a thread. */
void flow_revise(Flow *flow, Sample *sample);
