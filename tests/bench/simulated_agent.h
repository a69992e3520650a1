/*
 * An agent without a host. It uses the real one's link, pace and upload code, and says what that
 * would of one .NET service. It takes any job, and records nothing until the job is ended.
 */
#pragma once

#include "lib/profile/profile.h"
#include "lib/wire/http.h"

/* What the agents of one process share. */
typedef struct {
    HttpSettings http;        /* with the join token */
    const GPtrArray *windows; /* profiles, of which each upload takes one */
    int64_t period_ms;
    unsigned rounds;       /* profiles that each agent makes once it has a rule */
    int epoll_fd;          /* an event's data is the agent that has an answer */
    GThreadPool *requests; /* runs simulated_agent_request */
} Simulation;

typedef struct {
    int64_t connected, links, recording, uploaded, refused, uploaded_bytes;
} Counts;

typedef struct SimulatedAgent SimulatedAgent;

SimulatedAgent *simulated_agent_new(const Simulation *simulation, unsigned number);
void simulated_agent_free(SimulatedAgent *agent);

/* These three belong to one thread, and do not wait. */
void simulated_agent_step(SimulatedAgent *agent);
void simulated_agent_receive(SimulatedAgent *agent);
void simulated_agent_count(const SimulatedAgent *agent, Counts *counts);

void simulated_agent_request(void *data, void *unused);
