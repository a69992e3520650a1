/* Makes samples of allocations, exceptions and lock waits. See lib/profile/costs.h. */
#pragma once

#include "lib/dotnet/survey.h"

/* The innermost frames, which say what was allocated or thrown. */
#define TYPE_FRAME_PREFIX "Type "
#define THROW_FRAME_PREFIX "Throw "

/** Adds the metrics of the costs that the trace has, and chooses the default. Before any sample. */
void event_costs_declare(const Survey *survey);

/** Whether the options' metric, or else the default, is one of these. */
bool event_costs_asked(const Profile *profile);

/** Adds the rows of those costs that the options can lead to. */
Error *event_costs_read(const Survey *survey);
