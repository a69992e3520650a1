/* The daemon's options, from its command line, its config file and its environment. */
#pragma once

#include "lib/base/options.h"
#include "lib/wire/http.h"

extern const OptionSpec daemon_options[];

/* Strings are borrowed from the options, except the join token. */
typedef struct {
    const char *url, *data;
    const char *host, *ca_file, *metrics_listen; /* or NULL */
    char *join_token;                            /* or NULL */
    json_t *labels;
    uint64_t spool_bytes;
    int64_t spool_age_ms, max_captures, max_continuous, max_armed, ready_fd;
} Settings;

Error *settings_read(const Options *options, Settings *settings);
void settings_clear(Settings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Settings, settings_clear)

Error *settings_client(const Settings *settings, const char *token, const atomic_bool *cancel,
                       HttpClient **ret);
