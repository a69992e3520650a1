/* Runs `fleetprof-agent record` on this host, and passes stop signals on to it. */
#pragma once

#include "cli/command.h"

typedef struct {
    pid_t pid;
    bool launches;
    int wait_status;
} LocalAgent;

/** Adds those of the options that `groups` know. */
void local_agent_add_options(GStrvBuilder *words, const Options *options, OptionGroups groups);

/** `launches` says that it runs a command. A `stdout_fd` of 0 is our own. */
Error *local_agent_start(GStrvBuilder *words, bool launches, int stdout_fd, LocalAgent *ret);

/** With `wait`, takes a moment. Once it is false, only the status is left to ask for. */
bool local_agent_runs(LocalAgent *agent, bool wait);

/** Its exit status. It has printed its own errors. */
Error *local_agent_status(const LocalAgent *agent, int *ret);
