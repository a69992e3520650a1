/* fleetprof-collector: starts the parts in order, and stops them in reverse on a signal. */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collector/api/server.h"
#include "collector/bootstrap.h"
#include "collector/check.h"
#include "collector/endpoints.h"
#include "collector/ingest/worker.h"
#include "collector/policy/housekeeping.h"
#include "collector/policy/merging.h"
#include "collector/policy/schedule.h"
#include "collector/policy/watch.h"
#include "collector/policy/webhook.h"
#include "collector/store/dsn.h"
#include "collector/store/postgres.h"
#include "lib/base/config.h"
#include "lib/base/describe.h"
#include "lib/base/files.h"
#include "lib/base/signals.h"
#include "lib/symbols/symbol_path.h"

enum { STOP_TIMEOUT_S = 40 };

static const OptionSpec store_options[] = {
    {"database", "DSN", "PostgreSQL 15 or later; keep a password in the config file or PGPASSWORD"},
    {"artefacts", "PLACE", "where uploaded files are kept: a directory, or s3://BUCKET/PREFIX"},
    {0},
};

static const OptionSpec other_options[] = {
    {"config", "FILE", "read options from lines of 'name = value'"},
    {"private", "DIR", "run a private PostgreSQL, and keep everything, in DIR"},
    {"ready-fd", "N", "with --private: write its URL and tokens there once it serves"},
    {"name", "NAME", "for init: the token's name"},
    {"json", NULL, "for init and check: print JSON"},
    {"version", NULL, "show the version"},
    {"help", NULL, "show this help", 'h'},
    {0},
};

static const OptionGroups all_options =
    OPTION_GROUPS(store_options, s3_options, endpoint_options, server_options, merging_options,
                  symbol_path_options, log_options, check_options, other_options);

static const char help[] =
    "usage: fleetprof-collector --database DSN --artefacts PLACE [OPTIONS]\n"
    "       fleetprof-collector init --database DSN\n"
    "       fleetprof-collector check --database DSN --artefacts PLACE [--hashes] "
    "[--repair]\n\n"
    "Serves the API, dispatches jobs to agents and stores what they capture.\n"
    "init prepares the database and prints a new admin token.\n"
    "check compares the database with the artefact store.";

static void print_help(void)
{
    printf("%s\n\nOptions:\n", help);
    options_print_help(stdout, all_options);
}

static Error *init(const Options *options)
{
    if (!options_has(options, "database"))
        return error_new(ERROR_MISUSE, "init needs --database DSN");
    g_autoptr(Store) store = NULL;
    TRY(store_open(options_text(options, "database"), NULL, &store));
    g_autofree char *token = NULL;
    TRY(bootstrap_admin(store, options_text(options, "name"), &token));
    printf(options_has(options, "json") ? "{\"token\": \"%s\"}\n" : "%s\n", token);
    return NULL;
}

static Error *announce(const Options *options, Store *store, const Endpoints *endpoints)
{
    g_autofree char *control = address_format(&endpoints->control);
    int64_t number = -1;
    TRY(options_integer(options, "ready-fd", 0, INT32_MAX, &number));
    AUTO_FD fd = (int)number;
    if (fd < 0)
        log_info("collector is ready", "url", endpoints->url, "control", control);
    if (!options_has(options, "private"))
        return NULL;

    g_autofree char *path = g_build_filename(options_text(options, "private"), "admin-token", NULL);
    g_autoptr(json_t) facts = NULL;
    TRY(bootstrap_local(store, path, &facts));
    json_object_update_new(
        facts, json_pack("{ss ss}", "url", endpoints->url, "local_url", endpoints->local_url));
    g_autofree char *text = json_to_text(facts);
    return fd < 0 ? NULL : fd_write_all(fd, text, strlen(text), "to --ready-fd");
}

static Error *serve(const Options *options, Endpoints *endpoints, Store *store, Postgres *postgres)
{
    int64_t merge_after_ms = 0;
    TRY(merging_age(options, &merge_after_ms) ?: endpoints_certify(endpoints, store));
    g_autoptr(Merging) merging = merging_start(store, merge_after_ms);
    g_autoptr(Ingest) ingest = ingest_start(store);
    g_autoptr(Housekeeping) housekeeping = housekeeping_start(store);
    g_autoptr(Dispatch) dispatch = NULL;
    TRY(dispatch_start(store, &endpoints->control, &dispatch));
    g_autoptr(Scheduler) scheduler = scheduler_start(store);
    g_autoptr(Loop) watches = watches_start(store);
    g_autoptr(Webhooks) webhooks = webhooks_start(store);

    Api api = {store,
               dispatch,
               ingest,
               endpoints->secure,
               endpoints->own_certificate,
               endpoints->url,
               endpoints->advertised};
    api.control.port = api.control.port ?: endpoints->control.port;
    TRY(server_read_limits(options, &api));
    g_autoptr(Server) server = NULL;
    TRY(server_start(&api, g_steal_fd(&endpoints->http_fd),
                     endpoints->secure ? &endpoints->tls : NULL, &server));
    TRY(announce(options, store, endpoints));

    while (!signals_wait_for_stop(500))
        if (postgres)
            TRY(postgres_check(postgres));
    alarm(STOP_TIMEOUT_S); /* ends the process if a frozen database holds up a thread */
    return NULL;
}

static Error *run(const Options *options)
{
    const char *home = options_text(options, "private");
    const char *dsn = options_text(options, "database"),
               *artefacts = options_text(options, "artefacts");
    if (home ? dsn || artefacts : !dsn || !artefacts)
        return error_hint(
            error_new(
                ERROR_MISUSE,
                "the collector needs --database DSN and --artefacts DIR, or else --private DIR"),
            "'fleetprof up' runs everything on one host");
    if (options_has(options, "hashes") || options_has(options, "repair"))
        return error_new(ERROR_MISUSE, "--hashes and --repair are for 'fleetprof-collector check'");
    TRY(symbol_path_configure(options));
    g_autoptr(Endpoints) endpoints = NULL;
    TRY(endpoints_open(options, &endpoints));

    /* Every agent holds a connection. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signals_block_stop();

    g_autoptr(Postgres) postgres = NULL;
    g_autofree char *private_database = home ? g_build_filename(home, "postgres", NULL) : NULL;
    g_autofree char *private_artefacts = home ? g_build_filename(home, "artefacts", NULL) : NULL;
    if (home)
        TRY(postgres_start(private_database, &postgres));
    g_autoptr(Store) store = NULL;
    Artefacts *opened = NULL;
    TRY(artefacts_open(artefacts ?: private_artefacts, options, &opened));
    TRY(store_open(postgres ? postgres->dsn : dsn, opened, &store));
    return serve(options, endpoints, store, postgres);
}

static Error *refuse_visible_secret(char **words)
{
    for (; *words; words++)
        if (g_str_has_prefix(*words, "--s3-secret-access-key"))
            return error_hint(
                error_new(ERROR_MISUSE, "every user can read a secret on a command line"),
                "put s3-secret-access-key into the config file, or set AWS_SECRET_ACCESS_KEY");
    return NULL;
}

/* The process list shows these very bytes. The options hold a copy. */
static void hide_database_password(const Options *options, char **words)
{
    const char *dsn = options_text(options, "database");
    if (!dsn || !dsn_has_password(dsn))
        return;
    for (; *words; words++) {
        if (!g_str_has_suffix(*words, dsn))
            continue;
        memset(*words + strlen(*words) - strlen(dsn), '*', strlen(dsn));
        log_warn("the database password was on the command line, where others can see it", "hint",
                 "put it into the config file or PGPASSWORD");
    }
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], WORKER_COMMAND) == 0)
        worker_main(argv[2]);
    if (g_strcmp0(argv[1], DESCRIBE_FLAG) == 0)
        return describe_daemon(help, all_options);
    if (access("/var/tmp", W_OK) == 0) /* for copies of artefacts; /tmp may be memory */
        g_setenv("TMPDIR", "/var/tmp", false);
    bool initialising = g_strcmp0(argv[1], "init") == 0;
    bool checking = g_strcmp0(argv[1], "check") == 0;
    g_autoptr(Options) options = NULL;
    Error *error = refuse_visible_secret(argv)
                       ?: config_load(all_options, argv + 1 + initialising + checking, &options);
    error = error ?: log_configure(options);
    if (error)
        return error_report(error);
    hide_database_password(options, argv);

    if (options_has(options, "help"))
        print_help();
    else if (options_has(options, "version"))
        puts("fleetprof-collector " FLEETPROF_VERSION);
    else
        error = initialising ? init(options) : checking ? check_store(options) : run(options);
    return error_report(error);
}
