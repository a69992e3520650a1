/* Works out the figures of lib/profile/figures.h. */
#pragma once

#include "lib/dotnet/survey.h"

/** After the costs have been read. */
Error *event_figures_read(const Survey *survey);
