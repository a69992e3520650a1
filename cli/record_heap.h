/* `record heap`: the agent spools the runtime's events, and they become a .gcdump afterwards. */
#pragma once

#include "cli/command.h"

/** `run_agent` records into the invocation's --output, and sets its status. */
Error *record_heap(Invocation *invocation, Error *(*run_agent)(Invocation *invocation));
