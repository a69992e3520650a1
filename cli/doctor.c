/* doctor: what this host, or those of the fleet, can capture. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/connection.h"
#include "lib/base/child.h"
#include "lib/base/selector.h"
#include "lib/base/terminal.h"
#include "lib/base/text.h"

enum { MAX_HOSTS_NAMED = 5 };

static Error *examine_this_host(json_t **ret)
{
    g_autofree char *program = NULL;
    TRY(child_find_program("agent", &program));
    AUTO_FD output = -1;
    TRY(file_scratch(&output));
    pid_t pid = 0;
    TRY(child_start(&(ChildSpec){(const char *[]){program, "doctor", NULL}, .stdout_fd = output,
                                 .death_signal = SIGKILL},
                    &pid));
    int status = child_wait(pid);
    lseek(output, 0, SEEK_SET);
    *ret = status == 0 ? json_loadfd(output, 0, NULL) : NULL;
    g_autofree char *how = child_describe(status);
    return *ret ? NULL : error_new(ERROR_FAILED, "fleetprof-agent gave no report: %s", how);
}

static Error *fetch_all(HttpClient *client, const char *member, json_t *query, json_t **ret)
{
    g_autoptr(json_t) owned = query;
    g_autofree char *path = g_strconcat("/", member, NULL);
    g_autoptr(json_t) list = NULL;
    TRY(connection_fetch_list(client, path, member, query, 0, &list));
    *ret = json_incref(json_object_get(list, member));
    return NULL;
}

static json_t *keep_matching(const json_t *hosts, const Selector *selector, const json_t *processes)
{
    g_autoptr(json_t) named = json_object();
    size_t index;
    json_t *row, *kept = json_array();
    json_array_foreach (processes, index, row)
        json_object_set_new(named, json_get_text_or(row, "host", ""), json_true());
    json_array_foreach (hosts, index, row)
        if (g_strcmp0(json_get_text(row, "state"), "revoked") != 0 &&
            (selector_matches(selector, json_object_get(row, "labels")) ||
             json_object_get(named, json_get_text_or(row, "name", ""))))
            json_array_append(kept, row);
    return kept;
}

/* A selector may describe hosts, .NET processes, or failing both, native processes. */
static Error *examine_fleet(const Invocation *invocation, const char *text, json_t **ret)
{
    g_autoptr(Selector) selector = NULL;
    TRY(selector_parse(text, &selector));
    g_autoptr(HttpClient) client = NULL;
    TRY(connection_open(invocation, &client));
    g_autoptr(json_t) hosts = NULL;
    g_autoptr(json_t) processes = NULL;
    TRY(fetch_all(client, "hosts", json_pack("{ss}", "checks", "true"), &hosts));
    TRY(fetch_all(client, "processes", json_pack("{so}", "selector", json_text(text)), &processes));
    g_autoptr(json_t) matching = keep_matching(hosts, selector, processes);
    if (json_array_size(matching) == 0) {
        g_clear_pointer(&processes, json_decref);
        TRY(fetch_all(client, "processes",
                      json_pack("{so ss}", "selector", json_text(text), "all", "true"),
                      &processes));
        json_decref(matching);
        matching = keep_matching(hosts, selector, processes);
    }
    if (json_array_size(matching) == 0)
        return error_hint(error_new(ERROR_NOT_FOUND, "no host or process matches %s", text),
                          "see 'fleetprof hosts' and 'fleetprof ps --all'");
    *ret = json_pack("{sO sO}", "hosts", matching, "processes", processes);
    return NULL;
}

static void add_row(json_t *rows, const char *host, const char *check, const char *state,
                    const char *detail, const char *fix)
{
    json_array_append_new(rows, json_pack("{so so so so so}", "host", json_text(host), "check",
                                          json_text(check), "state", json_text(state), "detail",
                                          json_text(detail), "fix", json_text(fix)));
}

static void add_host(json_t *rows, const json_t *host)
{
    const char *name = json_get_text_or(host, "name", "");
    const json_t *checks = json_object_get(host, "checks");
    if (g_strcmp0(json_get_text(host, "state"), "online") != 0) {
        add_row(rows, name, "agent", "missing", "it is offline",
                "start fleetprof-agent there, and read its log");
        return;
    }
    if (json_array_size(checks) == 0)
        add_row(rows, name, "agent", "limited", "it is too old to check its host", "upgrade it");
    size_t index;
    json_t *check;
    json_array_foreach (checks, index, check)
        add_row(rows, name, json_get_text(check, "check"), json_get_text(check, "state"),
                json_get_text(check, "detail"), json_get_text(check, "fix"));
}

/* An agent reports a problem as "CAUSE; REMEDY". */
static void add_process(json_t *rows, const json_t *process)
{
    g_auto(GStrv) problem = g_strsplit(json_get_text_or(process, "problem", ""), "; ", 2);
    if (!problem[0])
        return;
    json_int_t pid = json_get_integer(process, "pid");
    g_autofree char *detail =
        g_strdup_printf("%s (pid %" JSON_INTEGER_FORMAT "): %s",
                        json_get_text_or(json_object_get(process, "labels"), "service", "unnamed"),
                        pid, problem[0]);
    add_row(rows, json_get_text_or(process, "host", ""), "process", "limited", detail, problem[1]);
    json_object_set_new(json_array_get(rows, json_array_size(rows) - 1), "pid", json_integer(pid));
}

static json_t *list_checks(const json_t *facts)
{
    json_t *rows = json_array(), *item;
    size_t index;
    json_array_foreach (json_object_get(facts, "hosts"), index, item)
        add_host(rows, item);
    json_array_foreach (json_object_get(facts, "processes"), index, item)
        add_process(rows, item);
    return rows;
}

/* Each line is a pair: its lead, and the text that may wrap. */
static void append_check(json_t *lines, const json_t *row)
{
    json_t *lead = json_sprintf("  %-8s %-15s ", json_get_text_or(row, "state", ""),
                                json_get_text_or(row, "check", ""));
    json_array_append_new(lines, json_pack("[os]", lead, json_get_text_or(row, "detail", "")));
    if (json_get_text(row, "fix"))
        json_array_append_new(
            lines, json_pack("[os]", json_sprintf("%27sfix: ", ""), json_get_text(row, "fix")));
}

static json_t *array_under(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

static void print_group(const json_t *hosts, const json_t *lines)
{
    g_autoptr(GString) heading = g_string_new(NULL);
    size_t count = json_array_size(hosts);
    for (size_t i = 0; i < MIN(count, MAX_HOSTS_NAMED); i++)
        g_string_append_printf(heading, "%s%s", i ? ", " : "", json_nth_text(hosts, i));
    if (count > MAX_HOSTS_NAMED)
        g_string_append_printf(heading, " and %zu more", count - MAX_HOSTS_NAMED);
    text_print_line(stdout, "%s", heading->str);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);
        terminal_print_wrapped(stdout, json_nth_text(line, 0), json_nth_text(line, 1));
    }
}

/* Hosts with the same findings are shown once, so that the odd one stands out. */
static void print_text(const json_t *rows)
{
    g_autoptr(json_t) lines_by_host = json_object();
    g_autoptr(json_t) hosts_by_lines = json_object();
    size_t index;
    const char *key;
    json_t *item;
    json_array_foreach (rows, index, item)
        append_check(array_under(lines_by_host, json_get_text(item, "host")), item);
    json_object_foreach (lines_by_host, key, item) {
        g_autofree char *lines = json_to_text(item);
        json_array_append_new(array_under(hosts_by_lines, lines), json_string(key));
    }
    index = 0;
    json_object_foreach (hosts_by_lines, key, item) {
        fputs(index++ ? "\n" : "", stdout);
        print_group(item, json_object_get(lines_by_host, json_nth_text(item, 0)));
    }
}

static Error *doctor(Invocation *invocation)
{
    const char *selector = options_argument(invocation->options, 0);
    if (!selector && options_has(invocation->options, "url"))
        return error_hint(error_new(ERROR_MISUSE, "with --url, doctor needs a selector"),
                          "'{}' matches every host");
    g_autoptr(json_t) facts = NULL;
    TRY(selector ? examine_fleet(invocation, selector, &facts) : examine_this_host(&facts));
    g_autoptr(json_t) report = json_pack("{so s[]}", "checks", list_checks(facts), "warnings");
    if (wants_json(invocation) || wants_csv(invocation))
        command_print(invocation, report);
    else
        print_text(json_object_get(report, "checks"));
    return NULL;
}

static const Column columns[] = {
    {"HOST", "host"},     {"CHECK", "check"}, {"STATE", "state"},
    {"DETAIL", "detail"}, {"FIX", "fix"},     {0},
};

const Command doctor_commands[] = {
    {"doctor", "[SELECTOR]", 0, 1, "Say what a host can capture, and how to fix what it cannot",
     .details = "Without a selector it examines this host, with your rights and no collector.\n"
                "With one it shows what the agents found, on the hosts that match or that run a\n"
                "matching process. The exit status is 0 whatever it finds.\n",
     .examples = "sudo fleetprof doctor\n"
                 "fleetprof doctor service=orders\n"
                 "fleetprof doctor '{}'",
     .table = &(Table){"checks", columns, ""}, .run = doctor},
    {0},
};
