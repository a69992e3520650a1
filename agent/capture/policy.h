/*
 * What the host's own config says about captures. No job can change it. There is one policy in a
 * process; without policy_install it allows every kind and has no hooks.
 */
#pragma once

#include "lib/spec/condition.h"
#include "lib/spec/spec.h"

/** It reads pause_host_options and condition_host_options too. */
extern const OptionSpec policy_options[];

/* Each text may be NULL. */
typedef struct {
    char **kinds;
    char *drain_hook, *resume_hook;
    int64_t hook_timeout_ms;
    char *dump_directory;
    char **log_files;      /* patterns for log_files_new */
    char *notes_directory; /* where pauses that are under way are written down */
} Policy;

/** Call it once, before any capture. `data` is the agent's own directory; or NULL for `record`,
 * which allows the kinds that load code too. */
Error *policy_install(const Options *options, const char *data);

const Policy *policy_get(void);

/** ERROR_FORBIDDEN unless the host allows the kind, and `heap` too if its providers walk that. */
Error *policy_check(const CaptureSpec *spec);
