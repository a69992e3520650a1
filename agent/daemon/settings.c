#include "agent/daemon/settings.h"

#include "lib/base/config.h"
#include "lib/base/units.h"

const OptionSpec daemon_options[] = {
    {"url", "URL", "the collector; or several, between commas"},
    {"data", "DIR", "where to keep this host's credential and the spool"},
    {"host", "NAME", "the name to enrol under (default: the host name)"},
    {"label", "KEY=VALUE", "a label for this host and all its processes", .repeats = true},
    {"join-token-file", "FILE", "the join token, in place of FLEETPROF_JOIN_TOKEN"},
    {"ca-file", "FILE", "the authority behind a collector's supplied certificate"},
    {"spool-size", "SIZE", "the most that captures may take before their upload (default 4G)"},
    {"spool-age", "D", "how long to keep trying to upload one (default 7d)"},
    {"max-captures", "N", "how many run at once; others wait (default 16)"},
    {"debuginfod", "URLS", "servers to ask for debug files, or FLEETPROF_DEBUGINFOD_URLS"},
    {"max-continuous", "N", "how many processes may be profiled continuously (default 64)"},
    {"max-armed", "N", "how many triggers may be armed, over all processes (default 32)"},
    {"metrics-listen", "HOST:PORT",
     "serve /metrics, /healthz and /readyz there (default: nowhere)"},
    {"config", "FILE", "read options from lines of 'name = value'"},
    {"ready-fd", "N", "write a line there once the collector has the process list"},
    {"version", NULL, "show the version"},
    {"help", NULL, "show this help", 'h'},
    {0},
};

static Error *read_limits(const Options *options, Settings *settings)
{
    int64_t age_ns = 7 * 86400 * NS_PER_S;
    TRY(options_size(options, "spool-size", &settings->spool_bytes));
    TRY(options_duration(options, "spool-age", &age_ns));
    TRY(options_integer(options, "max-captures", 1, 256, &settings->max_captures));
    TRY(options_integer(options, "max-continuous", 0, 256, &settings->max_continuous));
    TRY(options_integer(options, "max-armed", 0, 256, &settings->max_armed));
    TRY(options_integer(options, "ready-fd", 0, INT32_MAX, &settings->ready_fd));
    settings->spool_age_ms = age_ns / NS_PER_MS;
    if (settings->spool_bytes == 0 || age_ns < NS_PER_S)
        return error_new(ERROR_MISUSE, "--spool-size must be above 0, and --spool-age at least 1s");
    return NULL;
}

static Error *read_labels(const Options *options, json_t *labels)
{
    static const char *const reserved[] = {"host", "pid", "kind", "engine"};
    TRY(options_labels(options, "label", labels));
    for (size_t i = 0; i < G_N_ELEMENTS(reserved); i++)
        if (json_object_get(labels, reserved[i]))
            return error_new(ERROR_MISUSE, "--label cannot set the built-in label %s", reserved[i]);
    return NULL;
}

Error *settings_read(const Options *options, Settings *settings)
{
    *settings = (Settings){
        .url = options_text(options, "url"),
        .data = options_text(options, "data"),
        .host = options_text(options, "host"),
        .ca_file = options_text(options, "ca-file") ?: environment_text("FLEETPROF_CA_FILE"),
        .metrics_listen = options_text(options, "metrics-listen"),
        .labels = json_object(),
        .spool_bytes = 4 * GIB, /* the largest sized heap buffer, and as much again */
        .max_captures = 16,
        .max_continuous = 64,
        .max_armed = 32,
        .ready_fd = -1,
    };
    if (!settings->url || !settings->data)
        return error_hint(error_new(ERROR_MISUSE, "the agent needs --url URL and --data DIR"),
                          "see 'fleetprof-agent --help'");
    TRY(read_labels(options, settings->labels));
    TRY(read_limits(options, settings));
    if (options_has(options, "join-token-file"))
        TRY(config_read_secret(options_text(options, "join-token-file"), &settings->join_token));
    else
        settings->join_token = g_strdup(environment_text("FLEETPROF_JOIN_TOKEN"));

    g_autoptr(HttpClient) checked = NULL;
    return settings_client(settings, "", NULL, &checked);
}

void settings_clear(Settings *settings)
{
    g_free(settings->join_token);
    json_decref(settings->labels);
}

Error *settings_client(const Settings *settings, const char *token, const atomic_bool *cancel,
                       HttpClient **ret)
{
    return http_client_new(&(HttpSettings){settings->url, token, settings->ca_file, cancel}, ret);
}
