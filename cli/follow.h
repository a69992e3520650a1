/* events --follow: prints the events of a process of this host as they happen. */
#pragma once

#include "cli/command.h"

extern const OptionSpec follow_options[];

/** Whether the invocation has any of follow_options. */
bool follow_is_asked(const Invocation *invocation);

Error *follow_run(Invocation *invocation);
