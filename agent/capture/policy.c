#include "agent/capture/policy.h"

#include <string.h>

#include "agent/capture/hook.h"
#include "agent/target/log_files.h"
#include "lib/base/log.h"
#include "lib/base/units.h"

enum { DEFAULT_HOOK_TIMEOUT_S = 60, MAX_HOOK_TIMEOUT_S = 3600 };

const OptionSpec policy_options[] = {
    {"allow-kinds", "KIND,KIND",
     "the only kinds to take here; 'default' stands for all but calls and lines"},
    {0},
};

static Policy policy = {.hook_timeout_ms = DEFAULT_HOOK_TIMEOUT_S * 1000L};

static void add_default_kinds(GStrvBuilder *kinds)
{
    for (const CaptureKind *kind = capture_kinds; kind->name; kind++)
        if (!kind->loads_code)
            g_strv_builder_add(kinds, kind->name);
}

static Error *read_kinds(const char *text)
{
    g_autoptr(GStrvBuilder) kinds = g_strv_builder_new();
    g_auto(GStrv) names = g_strsplit_set(text, ", \t", 0);
    for (char **name = names; *name; name++) {
        if (strcmp(*name, "default") == 0)
            add_default_kinds(kinds);
        else if (**name && !kind_find(*name))
            return error_new(ERROR_MISUSE, "--allow-kinds: unknown capture kind '%s'", *name);
        else if (**name)
            g_strv_builder_add(kinds, *name);
    }
    policy.kinds = g_strv_builder_end(kinds);
    return *policy.kinds ? NULL : error_new(ERROR_MISUSE, "--allow-kinds names no kind");
}

static char *copy_unless_empty(const Options *options, const char *name)
{
    const char *text = options_text(options, name);
    return text && *text ? g_strdup(text) : NULL;
}

/* A typing error must show now, and not when a process has been drained. */
static Error *read_hook(const Options *options, const char *name, char **ret)
{
    *ret = copy_unless_empty(options, name);
    return *ret ? error_wrap(hook_check(*ret), "--%s", name) : NULL;
}

static Error *read_log_files(const Options *options)
{
    size_t count = options_count(options, "log-file");
    policy.log_files = count ? g_new0(char *, count + 1) : NULL;
    for (size_t i = 0; i < count; i++) {
        policy.log_files[i] = g_strdup(options_nth(options, "log-file", i));
        TRY(error_wrap(log_pattern_check(policy.log_files[i]), "--log-file"));
    }
    return NULL;
}

Error *policy_install(const Options *options, const char *data)
{
    if (data || options_has(options, "allow-kinds"))
        TRY(read_kinds(options_text(options, "allow-kinds") ?: "default"));
    int64_t timeout_ns = DEFAULT_HOOK_TIMEOUT_S * NS_PER_S;
    TRY(options_duration(options, "hook-timeout", &timeout_ns));
    if (timeout_ns < NS_PER_S || timeout_ns > MAX_HOOK_TIMEOUT_S * NS_PER_S)
        return error_new(ERROR_MISUSE, "--hook-timeout must be from 1s to 1h");
    policy.hook_timeout_ms = timeout_ns / NS_PER_MS;
    TRY(read_hook(options, "drain-hook", &policy.drain_hook));
    TRY(read_hook(options, "resume-hook", &policy.resume_hook));
    if (policy.drain_hook && !policy.resume_hook)
        log_warn("there is no resume-hook to undo the drain-hook");
    policy.dump_directory = copy_unless_empty(options, "dump-directory");
    if (policy.dump_directory && !g_path_is_absolute(policy.dump_directory))
        return error_new(ERROR_MISUSE, "--dump-directory must be an absolute path");
    policy.notes_directory = data ? g_build_filename(data, "pauses", NULL) : NULL;
    return read_log_files(options);
}

const Policy *policy_get(void)
{
    return &policy;
}

static bool policy_allows_kind(const char *kind)
{
    return !policy.kinds || g_strv_contains((const char *const *)policy.kinds, kind);
}

static Error *refuse(const char *what)
{
    g_autofree char *allowed = g_strjoinv(", ", policy.kinds);
    return error_hint(error_new(ERROR_FORBIDDEN, "this host does not allow %s", what),
                      "allow-kinds in its agent's config is: %s", allowed);
}

Error *policy_check(const CaptureSpec *spec)
{
    if (spec->kind->loads_code && !policy_allows_kind(spec->kind->name))
        return error_hint(
            error_new(
                ERROR_FORBIDDEN,
                "this host does not allow captures of kind %s, which load code into a process",
                spec->kind->name),
            "add %s to allow-kinds in its agent's config, as in 'default,%s'", spec->kind->name,
            spec->kind->name);
    if (!policy_allows_kind(spec->kind->name)) {
        g_autofree char *what = g_strdup_printf("captures of kind %s", spec->kind->name);
        return refuse(what);
    }
    if (spec->walks_heap && !policy_allows_kind("heap"))
        return refuse("keywords that walk the heap, which count as the kind heap");
    return NULL;
}
