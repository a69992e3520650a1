#include "tests/bench/simulated_agent.h"

#include <string.h>
#include <sys/epoll.h>

#include "agent/daemon/link.h"
#include "agent/daemon/pace.h"
#include "lib/base/log.h"
#include "lib/base/loop.h"
#include "lib/profile/packed.h"
#include "lib/wire/envelope.h"
#include "lib/wire/messages.h"
#include "lib/wire/secret.h"
#include "lib/wire/upload.h"

enum {
    PID = 4182,
    NATIVE_PROCESSES = 9,
    CHECKS = 8,
    CHECK_LINK_MS = 1000,
    USAGE_MS = 10000,
    MAX_UPLOAD_BACKOFF_MS = 30000,
};

/* HTTP blocks, so it goes to the pool, which owns all that `make` writes until it has ended. */
typedef struct {
    Error *(*make)(SimulatedAgent *agent, HttpClient **ret_client);
    SimulatedAgent *agent;
    bool under_way;
    atomic_bool ended;
    Error *error;
    int64_t retry_after_ms, due_ms;
    unsigned failures;
} Request;

struct SimulatedAgent {
    const Simulation *simulation;
    char *name, *credential;
    json_t *labels, *process_labels;
    Pace pace;
    Request opening, upload;

    Link *link;
    bool connected, awaits_answer, sent_news, is_first_poll;
    uint64_t orders_version;
    int64_t next_poll_ms, next_check_ms, next_usage_ms;

    char *run;
    const char *run_state, *reported_state;

    char *rule, *capture;
    int64_t rule_since_ms, rule_since_us;
    unsigned made;
    bool rule_has_news;
    size_t packed_bytes;
    Counts counts;
};

static Error *connect_as(const SimulatedAgent *agent, const char *token, HttpClient **ret)
{
    HttpSettings settings = agent->simulation->http;
    settings.token = token ?: settings.token;
    return http_client_new(&settings, ret);
}

static Error *open_link(SimulatedAgent *agent, HttpClient **ret_client)
{
    if (!agent->credential) {
        g_autoptr(HttpClient) client = NULL;
        g_autoptr(json_t) asked = json_pack("{ss}", "host", agent->name);
        g_autoptr(json_t) answer = NULL;
        TRY(connect_as(agent, NULL, &client)
                ?: http_call(client, "POST", "/enrolments", asked, &answer));
        agent->credential = g_strdup(json_get_text(answer, "credential"));
    }
    TRY(connect_as(agent, agent->credential, ret_client));
    return link_open(*ret_client, agent->labels, &agent->link);
}

static Error *pack_profile(const SimulatedAgent *agent, GBytes **ret)
{
    const Simulation *simulation = agent->simulation;
    const GPtrArray *windows = simulation->windows;
    Profile profile = *(const Profile *)windows->pdata[g_random_int_range(0, (int)windows->len)];
    profile.origin.duration_ns = simulation->period_ms * NS_PER_MS;
    profile.origin.started_at_us =
        agent->rule_since_us + (agent->counts.uploaded - 1) * simulation->period_ms * 1000;
    return profile_pack(&profile, ret);
}

static Error *send_profile(SimulatedAgent *agent, HttpClient **ret_client)
{
    g_autoptr(GBytes) packed = NULL;
    TRY(pack_profile(agent, &packed) ?: connect_as(agent, agent->credential, ret_client));
    agent->packed_bytes = g_bytes_get_size(packed);
    g_autoptr(json_t) details =
        json_pack("{ss so}", "run", agent->rule, "labels", json_deep_copy(agent->process_labels));
    return upload_profile(*ret_client, agent->capture, packed, details);
}

void simulated_agent_request(void *data, void *unused)
{
    Request *request = data;
    g_autoptr(HttpClient) client = NULL;
    request->error = request->make(request->agent, &client);
    request->retry_after_ms = http_retry_after_ms(client);
    atomic_store(&request->ended, true);
}

/* Starts the request when it is due. True once for each that has ended. */
static bool advance(Request *request)
{
    if (!request->under_way && monotonic_ms() >= request->due_ms) {
        request->under_way = true;
        g_thread_pool_push(request->agent->simulation->requests, request, NULL);
    }
    if (!atomic_exchange(&request->ended, false))
        return false;
    request->under_way = false;
    return true;
}

/* An absent or busy collector is part of the test. */
static void note_failure(const SimulatedAgent *agent, Error *error)
{
    if (error->code != ERROR_UNAVAILABLE)
        log_warn("failed", "host", agent->name, "error", error->message);
    error_free(error);
}

static void lose_link(SimulatedAgent *agent, Error *why, int64_t retry_after_ms)
{
    note_failure(agent, why);
    g_clear_pointer(&agent->link, link_free);
    agent->connected = agent->awaits_answer = false;
    agent->opening.due_ms =
        monotonic_ms() + pace_return_ms(&agent->pace, ++agent->opening.failures, retry_after_ms);
}

static void add_inventory(const SimulatedAgent *agent, Pb__Poll *poll, GPtrArray *owned)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    for (unsigned i = 0; i <= NATIVE_PROCESSES; i++) {
        Pb__Process *process = message_new(&pb__process__descriptor, owned);
        process->pid = PID + i;
        process->start_ticks = 1;
        process->dotnet = i == 0;
        process->labels = pairs_from_json(agent->process_labels, owned, &process->n_labels);
        if (!process->dotnet) { /* the first three labels: service, process and pid */
            process->n_labels = 3;
            process->labels[0]->value = process->labels[1]->value = "daemon";
            process->labels[2]->value = message_text(LOG_NUMBER(process->pid), owned);
        }
        g_ptr_array_add(items, process);
    }
    poll->processes = repeated_field(items, owned, &poll->n_processes);
    poll->all_processes = true;

    for (unsigned i = 0; i < CHECKS; i++) {
        Pb__Check *check = message_new(&pb__check__descriptor, owned);
        check->name = "simulation";
        check->state = "ok";
        check->detail = "a line about as long as those that a real host's doctor gives";
        g_ptr_array_add(items, check);
    }
    poll->checks = repeated_field(items, owned, &poll->n_checks);
}

static Error *send_poll(SimulatedAgent *agent)
{
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    Pb__Poll poll = PB__POLL__INIT;
    poll.protocol = PROTOCOL_VERSION;
    poll.orders_version = agent->orders_version;
    if (agent->is_first_poll)
        add_inventory(agent, &poll, owned);

    Pb__ProcessUsage used = {PROTOBUF_C_MESSAGE_INIT(&pb__process_usage__descriptor), PID, 1,
                             g_random_int_range(0, 1000000), GIB};
    Pb__Usage usage = PB__USAGE__INIT;
    usage.cpu_ppm = used.cpu_ppm;
    usage.cores = usage.n_processes = 1;
    usage.processes = (Pb__ProcessUsage *[]){&used};
    if (monotonic_ms() >= agent->next_usage_ms) {
        poll.usage = &usage;
        agent->next_usage_ms = monotonic_ms() + USAGE_MS;
    }

    Pb__RunStatus status = PB__RUN_STATUS__INIT;
    status.id = agent->run;
    status.state = (char *)(agent->reported_state = agent->run_state);
    poll.runs = (Pb__RunStatus *[]){&status};
    poll.n_runs = agent->run != NULL;

    Pb__RuleTarget target = PB__RULE_TARGET__INIT;
    target.rule = agent->rule;
    target.pid = PID;
    target.state = "sampling";
    target.engine = "kernel";
    target.profiles = agent->made;
    Pb__RuleReport report = PB__RULE_REPORT__INIT;
    report.targets = (Pb__RuleTarget *[]){&target};
    report.n_targets = agent->rule != NULL;
    if (agent->is_first_poll || agent->rule_has_news)
        poll.rule_report = &report;

    agent->is_first_poll = agent->rule_has_news = false;
    agent->awaits_answer = true;
    agent->sent_news = poll_has_news(&poll);
    return link_send(agent->link, &poll);
}

static bool is_recording(const char *state)
{
    return g_strcmp0(state, "recording") == 0;
}

static void obey(SimulatedAgent *agent, const Pb__Orders *orders)
{
    const Pb__RunOrder *order = orders->n_runs ? orders->runs[0] : NULL;
    if (agent->run && !is_recording(agent->reported_state)) {
        g_clear_pointer(&agent->run, g_free);
        agent->run_state = NULL;
    }
    if (order && order->may_start && !agent->run) {
        agent->run = g_strdup(order->id);
        agent->run_state = "recording";
    }
    if (order && agent->run && strcmp(order->wanted, "run") != 0)
        agent->run_state = strcmp(order->wanted, "abort") == 0 ? "aborted" : "cancelled";

    if (!agent->rule && orders->rule_set && orders->rule_set->n_rules) {
        agent->rule = g_strdup(orders->rule_set->rules[0]->id);
        agent->rule_since_ms = monotonic_ms();
        agent->rule_since_us = g_get_real_time();
    }
    pace_obey(&agent->pace, orders->pace);
    agent->orders_version = orders->version;
    bool only_progress = is_recording(agent->run_state) && is_recording(agent->reported_state);
    agent->next_poll_ms = monotonic_ms() + (only_progress ? agent->pace.progress_ms : 0);
}

static void tend_link(SimulatedAgent *agent)
{
    int64_t now_ms = monotonic_ms();
    Error *error = NULL;
    if (agent->awaits_answer ? agent->rule_has_news && !agent->sent_news
                             : now_ms >= agent->next_poll_ms) {
        error = send_poll(agent);
    } else if (now_ms >= agent->next_check_ms && agent->awaits_answer) {
        agent->next_check_ms = now_ms + CHECK_LINK_MS;
        error = link_check(agent->link);
    }
    if (error)
        lose_link(agent, error, 0);
}

void simulated_agent_receive(SimulatedAgent *agent)
{
    g_autoptr(Pb__Orders) orders = NULL;
    Error *error = link_receive(agent->link, &orders);
    if (error)
        lose_link(agent, error, 0);
    if (!orders)
        return;
    agent->counts.links += !agent->connected;
    agent->connected = true;
    agent->awaits_answer = false;
    agent->opening.failures = 0;
    obey(agent, orders);
    tend_link(agent);
}

static void tend_opening(SimulatedAgent *agent)
{
    if (!advance(&agent->opening))
        return;
    if (agent->opening.error) {
        lose_link(agent, agent->opening.error, agent->opening.retry_after_ms);
        agent->opening.error = NULL;
        return;
    }
    agent->is_first_poll = true;
    agent->next_poll_ms = 0;
    epoll_ctl(agent->simulation->epoll_fd, EPOLL_CTL_ADD, link_descriptor(agent->link),
              &(struct epoll_event){EPOLLIN, {.ptr = agent}});
}

/* The first profile ends as the rule arrives, so that nobody waits a period for it. */
static void tend_profiles(SimulatedAgent *agent)
{
    const Simulation *simulation = agent->simulation;
    int64_t since_ms = monotonic_ms() - agent->rule_since_ms;
    if (agent->made < simulation->rounds && since_ms >= agent->made * simulation->period_ms) {
        agent->made++;
        agent->rule_has_news = true;
    }
    if (!agent->capture && agent->counts.uploaded < agent->made &&
        since_ms >= agent->counts.uploaded * simulation->period_ms + agent->pace.lag_ms)
        agent->capture = id_new();
    Request *upload = &agent->upload;
    if (!agent->capture || !advance(upload))
        return;
    if (upload->error) {
        note_failure(agent, g_steal_pointer(&upload->error));
        int64_t own_ms = backoff_ms(++upload->failures, MAX_UPLOAD_BACKOFF_MS);
        upload->due_ms = monotonic_ms() + MAX(own_ms, upload->retry_after_ms);
        agent->counts.refused++;
        return;
    }
    upload->failures = 0;
    agent->counts.uploaded++;
    agent->counts.uploaded_bytes += (int64_t)agent->packed_bytes;
    g_clear_pointer(&agent->capture, g_free);
}

void simulated_agent_step(SimulatedAgent *agent)
{
    if (agent->opening.under_way || !agent->link)
        tend_opening(agent);
    if (agent->rule)
        tend_profiles(agent);
    if (!agent->opening.under_way && agent->link)
        tend_link(agent);
}

void simulated_agent_count(const SimulatedAgent *agent, Counts *counts)
{
    counts->connected += agent->connected;
    counts->links += agent->counts.links;
    counts->recording += agent->run != NULL;
    counts->uploaded += agent->counts.uploaded;
    counts->refused += agent->counts.refused;
    counts->uploaded_bytes += agent->counts.uploaded_bytes;
}

SimulatedAgent *simulated_agent_new(const Simulation *simulation, unsigned number)
{
    SimulatedAgent *agent = g_new0(SimulatedAgent, 1);
    agent->simulation = simulation;
    agent->name = g_strdup_printf("web-%05u", number);
    g_autofree char *service = g_strdup_printf("shop-%u", number % 100);
    g_autofree char *pod = g_strdup_printf("%s-7d9f8c6b5-%u", service, number);
    agent->labels =
        json_pack("{ss ss}", "fleet", "simulated", "zone", number % 2 ? "east" : "west");
    agent->process_labels = json_pack("{ss ss ss ss ss ss ss}", "service", service, "process",
                                      "dotnet", "pid", LOG_NUMBER(PID), "runtime", "10.0.0",
                                      "version", "1.0.0", "pod", pod, "namespace", "production");
    agent->pace = pace_begin();
    agent->opening = (Request){open_link, agent};
    agent->upload = (Request){send_profile, agent};
    return agent;
}

void simulated_agent_free(SimulatedAgent *agent)
{
    link_free(agent->link);
    error_free(agent->opening.error);
    error_free(agent->upload.error);
    json_decref(agent->labels);
    json_decref(agent->process_labels);
    g_free(agent->name);
    g_free(agent->credential);
    g_free(agent->run);
    g_free(agent->rule);
    g_free(agent->capture);
    g_free(agent);
}
