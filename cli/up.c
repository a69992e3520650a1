/* up: a collector with a private PostgreSQL, and an agent, in the foreground. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/connection.h"
#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/signals.h"
#include "lib/base/text.h"
#include "lib/wire/address.h"

enum { POLL_MS = 100, STOP_GRACE_MS = 45000 };

typedef struct {
    const char *name;
    pid_t pid; /* 0 when it is not running */
} Part;

typedef struct {
    char *data, *env_path;
    Part collector, agent;
    const char *kinds; /* that the agent allows */
    bool interrupted;
} Deployment;

static Error *check_running(Part *part)
{
    int status = 0;
    if (!part->pid || waitpid(part->pid, &status, WNOHANG) == 0)
        return NULL;
    part->pid = 0;
    g_autofree char *how = child_describe(status);
    return error_new(ERROR_FAILED, "the %s ended with %s", part->name, how);
}

static Error *watch(Deployment *up, int64_t wait_ms)
{
    up->interrupted = signals_wait_for_stop(wait_ms);
    if (up->interrupted)
        return error_new(ERROR_FAILED, "interrupted");
    return check_running(&up->collector) ?: check_running(&up->agent);
}

/* A part says that it is ready by writing to a pipe and closing it. */
static Error *start_part(Deployment *up, Part *part, const char **arguments, char **environment,
                         GString *said)
{
    g_autofree char *program = NULL;
    TRY(child_find_program(part->name, &program));
    arguments[0] = program;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno("starting the %s", part->name);
    AUTO_FD from_part = ends[0];
    AUTO_FD to_us = ends[1];
    ChildSpec child = {arguments, (const char *const *)environment, .extra_fd = to_us,
                       .own_session = true, .death_signal = SIGTERM};
    TRY(child_start(&child, &part->pid));
    fd_close(&to_us);

    for (;;) {
        char chunk[1024];
        ssize_t size = poll(&(struct pollfd){from_part, POLLIN}, 1, POLL_MS) > 0
                           ? read(from_part, chunk, sizeof(chunk))
                           : -1;
        if (size == 0 && said->len > 0)
            return NULL;
        if (size > 0)
            g_string_append_len(said, chunk, size);
        TRY(watch(up, size == 0 ? POLL_MS : 0));
    }
}

static Error *start_collector(Deployment *up, const char *listen, json_t **ret_facts)
{
    const char *arguments[] = {
        "", "--private", up->data, "--ready-fd=3", listen ? "--listen" : NULL, listen, NULL};
    g_autoptr(GString) said = g_string_new(NULL);
    TRY(start_part(up, &up->collector, arguments, NULL, said));
    return json_parse_object(said->str, said->len, ret_facts);
}

static Error *start_agent(Deployment *up, const json_t *facts)
{
    g_autofree char *data = g_build_filename(up->data, "agent", NULL);
    const char *arguments[] = {"",        "--url",        json_get_text(facts, "local_url"),
                               "--data",  data,           "--allow-kinds",
                               up->kinds, "--ready-fd=3", NULL};
    g_auto(GStrv) environment =
        g_environ_setenv(g_environ_unsetenv(g_get_environ(), "FLEETPROF_CA_FILE"),
                         "FLEETPROF_JOIN_TOKEN", json_get_text(facts, "agent"), true);
    g_autoptr(GString) said = g_string_new(NULL);
    return start_part(up, &up->agent, arguments, environment, said);
}

static bool is_in_use(const char *env_path)
{
    g_autofree char *data = g_path_get_dirname(env_path);
    AUTO_FD lock = -1;
    g_autoptr(Error) error = directory_lock(data, &lock);
    return error && error->code == ERROR_CONFLICT;
}

/* The link is a convenience, so a home directory that cannot take it is no error. */
static void link_as_running(const char *env_path)
{
    g_autofree char *link = local_up_link();
    g_autofree char *directory = g_path_get_dirname(link);
    g_autofree char *earlier = g_file_read_link(link, NULL);
    if (earlier && strcmp(earlier, env_path) != 0 && is_in_use(earlier))
        return;
    g_mkdir_with_parents(directory, 0700);
    unlink(link);
    (void)!symlink(env_path, link);
}

static Error *announce(const Invocation *invocation, const Deployment *up, const json_t *facts)
{
    const char *local_url = json_get_text(facts, "local_url"), *url = json_get_text(facts, "url");
    g_autofree char *quoted =
        strchr(local_url, '[') ? g_shell_quote(local_url) : g_strdup(local_url);
    g_autofree char *text = g_strdup_printf("export FLEETPROF_URL=%s\nexport FLEETPROF_TOKEN=%s\n",
                                            quoted, json_get_text(facts, "admin"));
    g_autoptr(HttpClient) admin = NULL;
    g_autoptr(json_t) link = NULL;
    TRY(http_client_new(&(HttpSettings){local_url, json_get_text(facts, "admin")}, &admin));
    TRY(connection_sign_in_link(admin, url, &link));
    link_as_running(up->env_path);
    TRY(file_replace(up->env_path, text, strlen(text), 0600));

    g_autoptr(json_t) report =
        json_pack("{ss sO so so}", "url", url, "console", json_object_get(link, "url"), "data",
                  json_text(up->data), "env", json_text(up->env_path));
    command_confirm(invocation, report, "fleetprof is up at %s", url);
    print_note(
        "  Open the console with this link, which works once; 'fleetprof console' makes another:");
    print_note("    %s", json_get_text(link, "url"));
    g_autofree char *env_word = g_shell_quote(up->env_path);
    g_autoptr(HttpClient) usual = NULL;
    error_free(connection_open(invocation, &usual));
    if (usual && strcmp(http_client_url(usual), local_url) != 0)
        print_note("  This user's commands go to %s, not here, until you run  . %s",
                   http_client_url(usual), env_word);
    else
        print_note("  %s  . %s",
                   usual ? "This user's commands find it; others need" : "To use it, first run",
                   env_word);
    print_note("  Try 'fleetprof ps', then 'fleetprof capture cpu service=NAME'. Ctrl-C stops it.");
    return NULL;
}

static Error *serve(const Invocation *invocation, Deployment *up)
{
    g_autoptr(json_t) facts = NULL;
    TRY(start_collector(up, options_text(invocation->options, "listen"), &facts));
    TRY(start_agent(up, facts));
    TRY(announce(invocation, up, facts));
    for (;;) {
        Error *ended = watch(up, POLL_MS);
        if (ended && (up->interrupted || !up->collector.pid))
            return ended;
        log_failure("carrying on without a local agent until the next start", ended);
    }
}

/* The agent goes first, so that it can still upload. */
static Error *stop(Deployment *up)
{
    unlink(up->env_path);
    Error *error = NULL;
    Part *parts[] = {&up->agent, &up->collector};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        int status = parts[i]->pid ? child_stop(parts[i]->pid, SIGTERM, STOP_GRACE_MS) : 0;
        g_autofree char *how = child_describe(status);
        if (!error && status != 0 && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM))
            error = error_new(ERROR_FAILED, "the %s stopped with %s", parts[i]->name, how);
    }
    return error;
}

static Error *run_up(Invocation *invocation)
{
    const char *listen = options_text(invocation->options, "listen"),
               *given = options_text(invocation->options, "data");
    if (listen)
        TRY(error_wrap(address_parse(listen, &(Address){0}), "--listen"));
    if (given && !*given)
        return error_new(ERROR_MISUSE, "--data is empty (an unset shell variable?)");
    g_autofree char *data = given ? g_canonicalize_filename(given, NULL)
                                  : g_build_filename(g_get_user_data_dir(), "fleetprof", NULL);
    g_autofree char *env_path = g_build_filename(data, "env", NULL);
    TRY(directory_ensure(data, 0700));
    AUTO_FD lock = -1;
    TRY(error_hint(directory_lock(data, &lock),
                   "'fleetprof up' is running there already; a second one needs its own --data"));
    unlink(env_path);

    signals_block_stop();
    Deployment up = {data,
                     env_path,
                     {"collector"},
                     {"agent"},
                     options_text(invocation->options, "allow-kinds") ?: "default"};
    g_autoptr(Error) ended = serve(invocation, &up);
    g_autoptr(Error) unclean = stop(&up);
    return up.interrupted ? g_steal_pointer(&unclean) : g_steal_pointer(&ended);
}

static const OptionSpec up_options[] = {
    {"data", "DIR", "where to keep everything (default ~/.local/share/fleetprof)"},
    {"listen", "HOST:PORT", "default 127.0.0.1:7470; port 0 takes free ports"},
    {"allow-kinds", "KIND,KIND", "what its agent takes, such as default,calls,lines"},
    {0},
};

const Command up_commands[] = {
    {"up", "", 0, 0, "Run a database, a collector and an agent on this host",
     .details = "Once all three are ready it writes DIR/env, with FLEETPROF_URL and an admin's\n"
                "FLEETPROF_TOKEN. Beyond loopback it serves TLS. Agents also use the next port.\n",
     .examples = "fleetprof up\nfleetprof up --listen 0.0.0.0:7470",
     .options = OPTION_GROUPS(up_options), .local = true, .run = run_up},
    {0},
};
