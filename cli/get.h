/* get: downloads a capture's file. */
#pragma once

#include "cli/command.h"

extern const OptionSpec get_options[];

Error *get_capture(Invocation *invocation);
