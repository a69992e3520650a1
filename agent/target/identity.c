#include "agent/target/identity.h"

#include <string.h>

#include "lib/base/labels.h"
#include "lib/base/units.h"

enum {
    MAX_COMMAND_BYTES = 64 * KIB,
    MAX_DEPS_BYTES = 1 * MIB,
    MAX_NAME_BYTES = 256,
    MAX_VERSION_BYTES = 128,
    /* A runtime starts at least these threads, and names them among its first. */
    MIN_RUNTIME_THREADS = 2,
    MAX_THREADS_TO_ASK = 16,
    CONTAINER_ID_DIGITS = 64,
    SHORT_ID_DIGITS = 12,
};

#define FRAMEWORK "Microsoft.NETCore.App"

/* The path in `dotnet [exec] [options] PATH.dll ...`, or NULL. */
static char *find_entry_argument(const Proc *proc)
{
    g_autoptr(GString) words = proc_read(proc->fd, "cmdline", MAX_COMMAND_BYTES);
    for (size_t at = 0; words && at < words->len; at += strlen(words->str + at) + 1) {
        const char *word = words->str + at;
        if (at > 0 && (g_str_has_suffix(word, ".dll") || g_str_has_suffix(word, ".exe")))
            return g_strdup(word);
    }
    return NULL;
}

typedef struct {
    const char *file;
    char *directory;
} MappedFile;

static bool match_mapping(void *context, char *line)
{
    MappedFile *wanted = context;
    char *path = strchr(line, '/');
    char *slash = strrchr(line, '/');
    if (!path || !g_str_has_prefix(slash + 1, wanted->file))
        return false;
    wanted->directory = g_strndup(path, slash - path);
    return true;
}

/* The directory from which the process has mapped `file`, or NULL. */
static char *find_mapped(const Proc *proc, const char *file)
{
    MappedFile wanted = {file};
    proc_find_line(proc, "maps", match_mapping, &wanted);
    return wanted.directory;
}

/* Anybody may read thread names, and they also give away a runtime linked into the program. */
static bool has_runtime_threads(const Proc *proc)
{
    g_autoptr(GArray) threads = proc_list_ids(proc->fd, "task");
    for (size_t i = 1; i < MIN(threads->len, MAX_THREADS_TO_ASK); i++) {
        g_autofree char *path = g_strdup_printf("task/%d/comm", g_array_index(threads, pid_t, i));
        g_autoptr(GString) name = proc_read(proc->fd, path, MAX_NAME_BYTES);
        if (name && g_str_has_prefix(name->str, ".NET "))
            return true;
    }
    return false;
}

/* A deps.json lists each library as "NAME/VERSION". Searching spares parsing a stranger's JSON. */
static char *find_library_version(const GString *deps, const char *name_start)
{
    const char *name = deps ? strstr(deps->str, name_start) : NULL;
    const char *slash = name ? strchr(name, '/') : NULL;
    size_t length = slash ? strcspn(slash + 1, "\"") : 0;
    return length && length <= MAX_VERSION_BYTES ? g_strndup(slash + 1, length) : NULL;
}

/* The entry assembly's path without its extension. An app host has the same name. */
static char *find_entry(const Proc *proc, const char *executable, const char *program)
{
    g_autofree char *argument = strcmp(program, "dotnet") == 0 ? find_entry_argument(proc) : NULL;
    if (!argument)
        return g_strdup(executable ?: program);
    g_autofree char *file = g_path_get_basename(argument);
    g_autofree char *directory = find_mapped(proc, file) ?: g_path_get_dirname(argument);
    file[strlen(file) - strlen(".dll")] = '\0';
    return g_strconcat(directory, "/", file, NULL);
}

static void identify_assembly(const Proc *proc, const char *entry, const char *runtime_directory,
                              json_t *labels)
{
    g_autofree char *name = g_path_get_basename(entry);
    g_autofree char *deps_path = g_strconcat(entry, ".deps.json", NULL);
    g_autoptr(GString) deps = proc_read_own_file(proc, deps_path, MAX_DEPS_BYTES);
    g_autofree char *key = g_strconcat("\"", name, "/", NULL);
    g_autofree char *version = find_library_version(deps, key);
    labels_set(labels, "service", name);
    labels_set(labels, "version", version);

    const char *shared = runtime_directory ? g_strrstr(runtime_directory, FRAMEWORK "/") : NULL;
    g_autofree char *runtime = shared ? g_strdup(shared + strlen(FRAMEWORK "/"))
                                      : find_library_version(deps, "\"runtimepack." FRAMEWORK);
    labels_set(labels, "runtime", runtime ?: "unknown");
}

bool identify_program(const Proc *proc, json_t *labels)
{
    g_autofree char *pid = g_strdup_printf("%d", proc->pid);
    g_autofree char *executable = proc_read_link(proc, "exe");
    g_autofree char *program =
        executable ? g_path_get_basename(executable) : g_strdup(proc->stat.name);
    labels_set(labels, "pid", pid);
    labels_set(labels, "process", program);
    labels_set(labels, "service", program);
    if (proc->stat.threads < MIN_RUNTIME_THREADS)
        return false;

    g_autofree char *runtime_directory = find_mapped(proc, "libcoreclr.so");
    if (!runtime_directory && !has_runtime_threads(proc))
        return false;
    g_autofree char *entry = find_entry(proc, executable, program);
    identify_assembly(proc, entry, runtime_directory, labels);
    return true;
}

void identify_service(const GString *environment, json_t *labels)
{
    const char *attributes = proc_variable(environment, "OTEL_RESOURCE_ATTRIBUTES");
    g_auto(GStrv) pairs = g_strsplit(attributes ?: "", ",", -1);
    for (char **pair = pairs; *pair; pair++) {
        char *equals = strchr(*pair, '=');
        if (!equals)
            continue;
        *equals = '\0';
        const char *key = g_strstrip(*pair), *written = g_strstrip(equals + 1);
        g_autofree char *decoded = g_uri_unescape_string(written, NULL);
        if (*written && strcmp(key, "service.name") == 0)
            labels_set(labels, "service", decoded ?: written);
        if (*written && strcmp(key, "service.version") == 0)
            labels_set(labels, "version", decoded ?: written);
    }
    const char *service = proc_variable(environment, "OTEL_SERVICE_NAME");
    if (service)
        labels_set(labels, "service", service);
}

/* Docker, containerd, CRI-O and Podman all put the container's id into a cgroup's name. */
static void identify_container(const char *group, json_t *labels)
{
    for (const char *at = group; *at;) {
        size_t digits = strspn(at, "0123456789abcdef");
        if (digits == CONTAINER_ID_DIGITS) {
            g_autofree char *id = g_strndup(at, SHORT_ID_DIGITS);
            labels_set(labels, "container", id);
        }
        at += digits ?: 1;
    }
}

bool identify_cgroup(const char *cgroups, json_t *labels)
{
    g_auto(GStrv) groups = g_strsplit_set(cgroups, "/\n", -1);
    for (char **group = groups; *group; group++) {
        identify_container(*group, labels);
        /* user@UID.service is the manager of a user's units, and of their desktop's scopes. */
        if (g_str_has_suffix(*group, ".service") && !g_str_has_prefix(*group, "user@"))
            labels_set(labels, "unit", *group);
    }
    return strstr(cgroups, "kubepods");
}

static void label_from_file(const Proc *proc, const char *path, const char *name, json_t *labels)
{
    g_autoptr(GString) text = proc_read_own_file(proc, path, MAX_NAME_BYTES);
    const char *value = text ? g_strstrip(text->str) : "";
    if (*value && !value[strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789-.")])
        labels_set(labels, name, value);
}

void identify_pod(const Proc *proc, json_t *labels)
{
    label_from_file(proc, "/etc/hostname", "pod", labels);
    label_from_file(proc, "/var/run/secrets/kubernetes.io/serviceaccount/namespace", "namespace",
                    labels);
}
