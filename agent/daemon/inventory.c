#include "agent/daemon/inventory.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "agent/sampler/checkup.h"
#include "agent/target/process.h"
#include "lib/base/labels.h"
#include "lib/wire/envelope.h"
#include "lib/wire/messages.h"

/* Scans come every second, or as rarely as keeps them to 0.5% of a core on a crowded host. */
enum { MIN_INTERVAL_MS = 1000, MAX_INTERVAL_MS = 10000, COST_FACTOR = 200 };
enum { BYTES_PER_PROCESS = 128 }; /* in a poll, beside its text */

struct Inventory {
    GMutex lock;
    Scanner *scanner;
    const GPtrArray *processes;
    int64_t next_scan_ms;
    bool fresh_start, dirty;
    GHashTable *delivered; /* pid to its description */
    json_t *reported;      /* keeps what the last report borrows alive through later scans */
    char *conditions;      /* under which `checks` were made */
    json_t *checks;
    bool has_new_checks;
};

Inventory *inventory_new(void)
{
    Inventory *inventory = g_new0(Inventory, 1);
    g_mutex_init(&inventory->lock);
    inventory->reported = json_array();
    inventory->scanner = scanner_new();
    inventory->delivered = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    inventory_reset(inventory);
    return inventory;
}

void inventory_free(Inventory *inventory)
{
    if (!inventory)
        return;
    scanner_free(inventory->scanner);
    g_hash_table_unref(inventory->delivered);
    g_free(inventory->conditions);
    json_decref(inventory->checks);
    json_decref(inventory->reported);
    g_mutex_clear(&inventory->lock);
    g_free(inventory);
}

void inventory_reset(Inventory *inventory)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&inventory->lock);
    g_hash_table_remove_all(inventory->delivered);
    inventory->fresh_start = inventory->dirty = inventory->has_new_checks = true;
    inventory->next_scan_ms = 0;
}

static char *describe(const Process *process)
{
    g_autofree char *labels = labels_format(process->labels);
    return g_strdup_printf("%" PRIu64 " %d %s %s", process->start_ticks, process->dotnet, labels,
                           process->problem ?: "");
}

static bool is_delivered(const Inventory *inventory, const Process *process,
                         const char *description)
{
    return g_strcmp0(g_hash_table_lookup(inventory->delivered, GINT_TO_POINTER(process->pid)),
                     description) == 0;
}

static void check_host(Inventory *inventory)
{
    g_autofree char *conditions = checkup_conditions();
    if (g_strcmp0(conditions, inventory->conditions) == 0)
        return;
    g_free(inventory->conditions);
    inventory->conditions = g_steal_pointer(&conditions);
    json_decref(inventory->checks);
    inventory->checks = checkup_run();
    inventory->dirty = inventory->has_new_checks = true;
}

/* Gives whether there is anything to report. */
static bool scan_if_due(Inventory *inventory)
{
    if (monotonic_ms() < inventory->next_scan_ms)
        return inventory->dirty;
    check_host(inventory);
    int64_t before_ns = thread_cpu_ns();
    const GPtrArray *processes = inventory->processes = scanner_scan(inventory->scanner);
    inventory->dirty |= processes->len != g_hash_table_size(inventory->delivered);
    for (unsigned i = 0; i < processes->len && !inventory->dirty; i++) {
        g_autofree char *description = describe(processes->pdata[i]);
        inventory->dirty = !is_delivered(inventory, processes->pdata[i], description);
    }
    /* A scan that finds changes pays for inspecting them once, which says little of the next. */
    int64_t fair_ms = inventory->dirty && processes->len < 1000
                          ? 0
                          : (thread_cpu_ns() - before_ns) * COST_FACTOR / NS_PER_MS;
    inventory->next_scan_ms = monotonic_ms() + CLAMP(fair_ms, MIN_INTERVAL_MS, MAX_INTERVAL_MS);
    return inventory->dirty;
}

bool inventory_has_news(Inventory *inventory)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&inventory->lock);
    return scan_if_due(inventory);
}

void inventory_visit(Inventory *inventory, ProcessesVisitor *visit, void *context)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&inventory->lock);
    scan_if_due(inventory);
    visit(context, inventory->processes);
}

static Pb__Process *message_of(const Process *process, GPtrArray *owned)
{
    Pb__Process *message = message_new(&pb__process__descriptor, owned);
    message->pid = process->pid;
    message->start_ticks = process->start_ticks;
    message->dotnet = process->dotnet;
    message->labels = pairs_from_json(process->labels, owned, &message->n_labels);
    if (process->dotnet && process->problem)
        g_ptr_array_add(owned,
                        message->problem = g_strjoin("; ", process->problem, process->hint, NULL));
    return message;
}

static void report_ended(Inventory *inventory, Pb__Poll *poll, GPtrArray *owned)
{
    g_autoptr(GHashTable) alive = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < inventory->processes->len; i++)
        g_hash_table_add(alive,
                         GINT_TO_POINTER(((const Process *)inventory->processes->pdata[i])->pid));
    g_ptr_array_add(owned,
                    poll->ended_pids = g_new(uint32_t, g_hash_table_size(inventory->delivered)));

    GHashTableIter each;
    g_hash_table_iter_init(&each, inventory->delivered);
    for (void *pid; g_hash_table_iter_next(&each, &pid, NULL);) {
        if (g_hash_table_contains(alive, pid))
            continue;
        poll->ended_pids[poll->n_ended_pids++] = GPOINTER_TO_INT(pid);
        g_hash_table_iter_remove(&each);
    }
}

static void report_checks(Inventory *inventory, Pb__Poll *poll, GPtrArray *owned)
{
    g_autoptr(GPtrArray) checks = g_ptr_array_new();
    for (size_t i = 0; inventory->has_new_checks && i < json_array_size(inventory->checks); i++) {
        const json_t *row = json_array_get(inventory->checks, i);
        Pb__Check *check = message_new(&pb__check__descriptor, owned);
        check->name = (char *)json_get_text(row, "check");
        check->state = (char *)json_get_text(row, "state");
        check->detail = (char *)json_get_text(row, "detail");
        check->fix = (char *)json_get_text_or(row, "fix", "");
        g_ptr_array_add(checks, check);
    }
    json_array_append(inventory->reported, inventory->checks);
    poll->checks = repeated_field(checks, owned, &poll->n_checks);
    inventory->has_new_checks = false;
}

void inventory_report(Inventory *inventory, Pb__Poll *poll, GPtrArray *owned)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&inventory->lock);
    json_array_clear(inventory->reported);
    if (!scan_if_due(inventory))
        return;
    poll->all_processes = inventory->fresh_start;
    inventory->fresh_start = inventory->dirty = false;
    report_ended(inventory, poll, owned);
    report_checks(inventory, poll, owned);

    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    size_t bytes = 0;
    for (unsigned i = 0; i < inventory->processes->len && !inventory->dirty; i++) {
        const Process *process = inventory->processes->pdata[i];
        g_autofree char *description = describe(process);
        if (is_delivered(inventory, process, description))
            continue;
        bytes += strlen(description) + BYTES_PER_PROCESS;
        inventory->dirty = bytes > MAX_FRAME_BYTES / 4; /* the rest goes with the next poll */
        json_array_append(inventory->reported, process->labels);
        g_ptr_array_add(changed, message_of(process, owned));
        g_hash_table_replace(inventory->delivered, GINT_TO_POINTER(process->pid),
                             g_steal_pointer(&description));
    }
    poll->processes = repeated_field(changed, owned, &poll->n_processes);
}
