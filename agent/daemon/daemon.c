#include "agent/daemon/daemon.h"

#include "agent/capture/guard.h"
#include "agent/daemon/enrolment.h"
#include "agent/daemon/inventory.h"
#include "agent/daemon/link.h"
#include "agent/daemon/monitor.h"
#include "agent/daemon/pace.h"
#include "agent/daemon/rules.h"
#include "agent/daemon/runs.h"
#include "agent/daemon/uploader.h"
#include "agent/daemon/usage.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/loop.h"
#include "lib/base/metrics.h"
#include "lib/base/signals.h"
#include "lib/wire/envelope.h"
#include "lib/wire/messages.h"

enum { LAST_UPLOADS_MS = 5000, FAREWELL_MS = 1000, MAIN_TICK_MS = 1000 };

typedef struct {
    const Settings *settings;
    const Spool *spool;
    Outbox *outbox;
    Runs *runs;
    Rules *rules;
    Firings *firings;
    Inventory *inventory;
    atomic_bool winding_down, stopping, connected;
    Error *_Atomic refusal; /* ends the daemon */

    GMutex lock; /* guards these two against changes of runs while they come and go */
    Loop *loop;
    Uploader *uploader;

    /* The loop's own. */
    char *credential;
    Link *link;
    Usage *usage;
    uint64_t orders_version;
    Pace pace;
    unsigned failures;
    int64_t paused_until_ms, retry_after_ms;
    int ready_fd;
} Daemon;

static const Meter is_connected = {"fleetprof_agent_connected", "Whether a collector answers"};
static const Meter active_runs = {"fleetprof_agent_runs", "Jobs' runs that record or upload"};
static const Meter spool_used = {"fleetprof_agent_spool_bytes", "What waits in the spool"};
static const Meter spool_limit = {"fleetprof_agent_spool_limit_bytes", "What the spool may hold"};

static bool measure(void *context)
{
    Daemon *daemon = context;
    bool connected = atomic_load(&daemon->connected);
    meter_set(&is_connected, connected, UNLABELLED);
    meter_set(&active_runs, runs_unfinished(daemon->runs), UNLABELLED);
    meter_set(&spool_used, (double)spool_used_bytes(daemon->spool), UNLABELLED);
    meter_set(&spool_limit, (double)daemon->settings->spool_bytes, UNLABELLED);
    return connected;
}

static void on_change(void *context)
{
    Daemon *daemon = context;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&daemon->lock);
    if (daemon->loop)
        loop_wake(daemon->loop);
}

static void on_filled(void *context)
{
    Daemon *daemon = context;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&daemon->lock);
    if (daemon->uploader)
        uploader_wake(daemon->uploader);
}

static void on_tried(void *context, const char *run, UploadResult result, const Error *why)
{
    runs_note_upload(((Daemon *)context)->runs, run, result, why);
}

static Error *open_link(Daemon *daemon)
{
    if (!daemon->credential)
        TRY(enrolment_request(daemon->settings, &daemon->stopping, &daemon->credential));
    g_autoptr(HttpClient) client = NULL;
    TRY(settings_client(daemon->settings, daemon->credential, &daemon->stopping, &client));
    http_client_choose_again(client); /* the last one may fail only on its control port */
    Error *error = link_open(client, daemon->settings->labels, &daemon->link);
    daemon->retry_after_ms = http_retry_after_ms(client);
    TRY(error);
    inventory_reset(daemon->inventory);
    uploader_set_credential(daemon->uploader, daemon->credential);
    return NULL;
}

static Error *connect_or_enrol_again(Daemon *daemon)
{
    bool had_credential = daemon->credential != NULL;
    g_autoptr(Error) error = open_link(daemon);
    bool refused =
        error && (error->code == ERROR_UNAUTHENTICATED || error->code == ERROR_FORBIDDEN);
    if (!refused || !had_credential || !daemon->settings->join_token)
        return g_steal_pointer(&error);
    /* The collector decides whether the join token outweighs a revocation. */
    char *credential = NULL;
    g_autoptr(Error) no_entry = enrolment_request(daemon->settings, &daemon->stopping, &credential);
    if (no_entry)
        return no_entry->code == ERROR_UNAUTHENTICATED ? g_steal_pointer(&error)
                                                       : g_steal_pointer(&no_entry);
    g_free(daemon->credential);
    daemon->credential = credential;
    return open_link(daemon);
}

static Pb__Poll build_poll(Daemon *daemon, GPtrArray *owned)
{
    Pb__Poll poll = PB__POLL__INIT;
    poll.protocol = PROTOCOL_VERSION;
    poll.orders_version = daemon->orders_version;
    inventory_report(daemon->inventory, &poll, owned);
    usage_report(daemon->usage, daemon->inventory, &poll, owned);
    runs_report(daemon->runs, &poll, owned);
    rules_report(daemon->rules, &poll, owned);
    firings_report(daemon->firings, &poll, owned);
    return poll;
}

static void note_connected(Daemon *daemon)
{
    daemon->failures = 0;
    firings_note_link(daemon->firings, true);
    if (atomic_exchange(&daemon->connected, true))
        return;
    if (daemon->ready_fd < 0)
        log_info("connected", "url", daemon->settings->url);
    else
        log_failure("could not announce readiness",
                    fd_write_all(daemon->ready_fd, "ready\n", 6, "to --ready-fd"));
    fd_close(&daemon->ready_fd);
}

/* A poll with news is never replaced, because the next one's process list builds on it. */
static Error *exchange(Daemon *daemon, bool *ret_has_runs)
{
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    Pb__Poll poll = build_poll(daemon, owned);
    TRY(link_send(daemon->link, &poll));

    g_autoptr(Pb__Orders) orders = NULL;
    while (!orders) {
        if (atomic_load(&daemon->stopping) ||
            (!poll_has_news(&poll) &&
             (inventory_has_news(daemon->inventory) || rules_have_news(daemon->rules) ||
              firings_have_news(daemon->firings) || usage_has_news(daemon->usage))))
            return NULL;
        TRY(link_receive(daemon->link, &orders));
    }
    note_connected(daemon);
    pace_obey(&daemon->pace, orders->pace);
    outbox_set_lag(daemon->outbox, atomic_load(&daemon->winding_down) ? 0 : daemon->pace.lag_ms);
    runs_obey(daemon->runs, orders);
    rules_obey(daemon->rules, orders->rule_set);
    runs_acknowledge(daemon->runs, &poll);
    firings_acknowledge(daemon->firings, &poll, orders);
    daemon->orders_version = orders->version;
    *ret_has_runs = poll.n_runs > 0 && runs_unfinished(daemon->runs) > 0;
    return NULL;
}

/* A collector on the wrong database knows no agent, and must not end the whole fleet's. */
static bool is_final(const Daemon *daemon, const Error *error)
{
    bool never_enrolled = !daemon->credential;
    return error->code == ERROR_FORBIDDEN ||
           (never_enrolled &&
            (error->code == ERROR_UNAUTHENTICATED || error->code == ERROR_MISUSE));
}

static int64_t step(void *context)
{
    Daemon *daemon = context;
    if (monotonic_ms() < daemon->paused_until_ms)
        return MAX(daemon->paused_until_ms - monotonic_ms(), 0);

    bool has_runs = false;
    g_autoptr(Error) error = daemon->link ? NULL : connect_or_enrol_again(daemon);
    if (error && is_final(daemon, error)) {
        daemon->paused_until_ms = monotonic_ms() + INT32_MAX;
        atomic_store(&daemon->refusal, g_steal_pointer(&error));
        return 0;
    }
    error = error ?: exchange(daemon, &has_runs);
    if (!error)
        return has_runs ? daemon->pace.progress_ms : 0;

    atomic_store(&daemon->connected, false);
    g_clear_pointer(&daemon->link, link_free);
    daemon->paused_until_ms =
        monotonic_ms() + pace_return_ms(&daemon->pace, ++daemon->failures, daemon->retry_after_ms);
    daemon->retry_after_ms = 0;
    if (daemon->failures > 1) /* once can be a channel that expired, or one collector of several */
        firings_note_link(daemon->firings, false);
    if (backoff_is_worth_logging(daemon->failures) && !atomic_load(&daemon->stopping))
        log_warn("no link to the collector, will retry", "error", error->message, "hint",
                 error->hint);
    return 0;
}

/* So that the host is offline at once, and no job waits for it. */
static void say_farewell(Daemon *daemon)
{
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    Pb__Poll poll = build_poll(daemon, owned);
    poll.leaving = true;
    g_autoptr(Pb__Orders) orders = NULL;
    g_autoptr(Error) error = link_send(daemon->link, &poll);
    for (int64_t until_ms = monotonic_ms() + FAREWELL_MS;
         !error && !orders && monotonic_ms() < until_ms;)
        error = link_receive(daemon->link, &orders);
}

static void wind_down(Daemon *daemon)
{
    atomic_store(&daemon->winding_down, true);
    outbox_set_lag(daemon->outbox, 0);
    rules_wind_down(daemon->rules);
    runs_wind_down(daemon->runs);
    int64_t until_ms = monotonic_ms() + LAST_UPLOADS_MS;
    while (atomic_load(&daemon->connected) && !outbox_is_empty(daemon->outbox) &&
           monotonic_ms() < until_ms)
        g_usleep(20000);

    atomic_store(&daemon->stopping, true);
    g_mutex_lock(&daemon->lock);
    Loop *loop = g_steal_pointer(&daemon->loop);
    g_mutex_unlock(&daemon->lock);
    loop_stop(loop);
    g_mutex_lock(&daemon->lock);
    Uploader *uploader = g_steal_pointer(&daemon->uploader);
    g_mutex_unlock(&daemon->lock);
    uploader_stop(uploader);
    if (daemon->link)
        say_farewell(daemon);
}

static void take_up_spool(Daemon *daemon, Spool *spool)
{
    g_autoptr(GPtrArray) entries = spool_recover(spool);
    for (unsigned i = 0; i < entries->len; i++) {
        SpoolEntry *entry = entries->pdata[i];
        if (!entry->labels)
            runs_adopt(daemon->runs, entry);
        outbox_add(daemon->outbox, entry);
    }
    outbox_expire(daemon->outbox);
}

static Error *serve(Daemon *daemon, Spool *spool)
{
    g_autoptr(Outbox) outbox = outbox_new(spool, (OutboxListener){on_filled, on_tried, daemon});
    g_autoptr(Starts) starts = starts_open(daemon->settings->data);
    g_autoptr(Runs) runs =
        runs_new(outbox, starts, (int)daemon->settings->max_captures, on_change, daemon);
    g_autoptr(Tallies) tallies = tallies_open(daemon->settings->data);
    g_autoptr(Firings) firings = firings_open(daemon->settings->data);
    g_autoptr(Rules) rules = rules_open(daemon->settings, (SentryPost){outbox, tallies, firings});
    daemon->firings = firings;
    daemon->outbox = outbox;
    daemon->rules = rules;
    daemon->runs = runs;
    daemon->spool = spool;
    g_autoptr(Monitor) monitor = NULL;
    if (daemon->settings->metrics_listen)
        TRY(monitor_start(daemon->settings->metrics_listen, measure, daemon, &monitor));
    take_up_spool(daemon, spool);
    daemon->inventory = inventory_new();
    daemon->usage = usage_new();
    g_mutex_lock(&daemon->lock);
    daemon->uploader = uploader_start(daemon->settings, outbox);
    uploader_set_credential(daemon->uploader, daemon->credential);
    daemon->loop = loop_start("link", step, daemon);
    g_mutex_unlock(&daemon->lock);

    while (!signals_wait_for_stop(MAIN_TICK_MS) && !atomic_load(&daemon->refusal)) {
        outbox_expire(outbox);
        rules_apply(rules, daemon->inventory);
    }
    wind_down(daemon);
    link_free(daemon->link);
    usage_free(daemon->usage);
    inventory_free(daemon->inventory);
    return atomic_load(&daemon->refusal);
}

Error *daemon_run(const Settings *settings)
{
    signals_block_stop();
    signals_ignore_suspension();
    TRY(directory_ensure(settings->data, 0700));
    AUTO_FD data_lock = -1;
    TRY(error_hint(directory_lock(settings->data, &data_lock),
                   "each agent needs a --data directory of its own"));
    guard_recover();
    g_autofree char *spool_path = g_build_filename(settings->data, "spool", NULL);
    g_autoptr(Spool) spool = NULL;
    TRY(spool_open(spool_path, settings->spool_bytes, settings->spool_age_ms, &spool));

    Daemon daemon = {
        .settings = settings, .pace = pace_begin(), .ready_fd = (int)settings->ready_fd};
    TRY(enrolment_load(settings, &daemon.credential));
    g_mutex_init(&daemon.lock);
    Error *error = serve(&daemon, spool);
    g_mutex_clear(&daemon.lock);
    g_free(daemon.credential);
    return error;
}
