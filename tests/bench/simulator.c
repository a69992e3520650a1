/*
 * usage: simulator URL FIRST COUNT RECORDING PERIOD-MS ROUNDS
 *
 * Runs the simulated agents numbered from FIRST, with FLEETPROF_JOIN_TOKEN and FLEETPROF_CA_FILE.
 * Each line on stdin is answered with their counts as JSON, and its end ends them.
 */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/units.h"
#include "lib/wire/address.h"
#include "tests/bench/simulated_agent.h"
#include "tests/bench/windows.h"

enum { MAX_AGENTS = 500 }; /* nanomsg gives a process 512 sockets */
enum { PROFILE_SAMPLES = 1200, WINDOWS = 13 };
enum { STEP_MS = 100, REQUEST_THREADS = 8, EVENTS_AT_ONCE = 64 };

static bool answer_line(const GPtrArray *agents)
{
    char byte = 0;
    if (read(STDIN_FILENO, &byte, 1) != 1)
        return false;
    if (byte != '\n')
        return true;
    Counts counts = {0};
    for (unsigned i = 0; i < agents->len; i++)
        simulated_agent_count(agents->pdata[i], &counts);
    g_autoptr(json_t) line =
        json_pack("{sI sI sI sI sI sI}", "connected", (json_int_t)counts.connected, "links",
                  (json_int_t)counts.links, "recording", (json_int_t)counts.recording, "uploaded",
                  (json_int_t)counts.uploaded, "refused", (json_int_t)counts.refused,
                  "uploaded_bytes", (json_int_t)counts.uploaded_bytes);
    g_autofree char *text = json_to_text(line);
    return dprintf(STDOUT_FILENO, "%s\n", text) > 0;
}

static void run_until_stdin_ends(const Simulation *simulation, const GPtrArray *agents)
{
    for (int64_t next_step_ms = 0;;) {
        if (monotonic_ms() >= next_step_ms) {
            next_step_ms = monotonic_ms() + STEP_MS;
            for (unsigned i = 0; i < agents->len; i++)
                simulated_agent_step(agents->pdata[i]);
        }
        struct epoll_event events[EVENTS_AT_ONCE];
        int64_t wait_ms = next_step_ms - monotonic_ms();
        int count = epoll_wait(simulation->epoll_fd, events, EVENTS_AT_ONCE, (int)MAX(wait_ms, 0));
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                simulated_agent_receive(events[i].data.ptr);
            else if (!answer_line(agents))
                return;
        }
    }
}

static Error *check_loopback(const HttpSettings *http)
{
    g_autoptr(HttpClient) client = NULL;
    TRY(http_client_new(http, &client));
    if (!host_is_loopback(http_client_host(client)))
        return error_new(ERROR_MISUSE, "it would fill %s with hosts that do not exist", http->url);
    return NULL;
}

static Error *simulate(char **argv)
{
    unsigned first = strtoul(argv[2], NULL, 10), count = strtoul(argv[3], NULL, 10);
    if (count > MAX_AGENTS)
        return error_new(ERROR_MISUSE, "one process runs at most %d agents", MAX_AGENTS);
    HttpSettings http = {argv[1], g_getenv("FLEETPROF_JOIN_TOKEN") ?: "",
                         g_getenv("FLEETPROF_CA_FILE")};
    g_autoptr(Profile) recording = NULL;
    TRY(check_loopback(&http) ?: windows_read(argv[4], PROFILE_SAMPLES, &recording));
    g_autoptr(GPtrArray) windows = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
    for (unsigned i = 0; i < WINDOWS; i++)
        g_ptr_array_add(windows, windows_cut(recording, PROFILE_SAMPLES, (double)i / WINDOWS));

    struct rlimit files; /* a link takes three descriptors */
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    AUTO_FD epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){EPOLLIN}) < 0)
        return error_errno("watching stdin");
    Simulation simulation = {
        http,
        windows,
        strtol(argv[5], NULL, 10),
        strtoul(argv[6], NULL, 10),
        epoll_fd,
        g_thread_pool_new(simulated_agent_request, NULL, REQUEST_THREADS, true, NULL)};
    g_autoptr(GPtrArray) agents =
        g_ptr_array_new_with_free_func((GDestroyNotify)simulated_agent_free);
    for (unsigned i = 0; i < count; i++)
        g_ptr_array_add(agents, simulated_agent_new(&simulation, first + i));
    run_until_stdin_ends(&simulation, agents);
    g_thread_pool_free(simulation.requests, true, true);
    return NULL;
}

int main(int argc, char **argv)
{
    return error_report(argc == 7 ? simulate(argv)
                                  : error_new(ERROR_MISUSE, "it takes six arguments"));
}
