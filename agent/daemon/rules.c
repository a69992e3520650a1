#include "agent/daemon/rules.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "agent/daemon/follower.h"
#include "lib/base/clock.h"
#include "lib/base/files.h"
#include "lib/base/labels.h"
#include "lib/base/log.h"
#include "lib/base/selector.h"
#include "lib/spec/choice.h"
#include "lib/wire/envelope.h"
#include "lib/wire/messages.h"

enum { MAX_LISTED = 500 }; /* refused ones included */

typedef struct {
    const Pb__Rule *rule;
    const Pb__Trigger *trigger; /* NULL for continuous profiling */
    Selector *selector;
    bool reaches_native;
} Standing;

struct Rules {
    char *path;
    const Settings *settings;
    SentryPost post;
    atomic_bool has_news;

    GMutex lock;
    GBytes *packed;
    Pb__RuleSet *set; /* or NULL */
    json_t *host_labels;
    GArray *standing;
    GHashTable *followers; /* by rule and process */
    GPtrArray *leaving;    /* followers that are finishing their last file */
};

static void standing_clear(void *standing)
{
    selector_free(((Standing *)standing)->selector);
}

static void forget_set(Rules *rules)
{
    g_array_set_size(rules->standing, 0);
    if (rules->set)
        pb__rule_set__free_unpacked(g_steal_pointer(&rules->set), NULL);
    g_clear_pointer(&rules->packed, g_bytes_unref);
    g_clear_pointer(&rules->host_labels, json_decref);
}

static void add_standing(Rules *rules, const Pb__Rule *rule, const Pb__Trigger *trigger)
{
    g_autoptr(json_t) options = pairs_to_labels(rule->options, rule->n_options);
    Standing standing = {rule, trigger,
                         .reaches_native =
                             !trigger ||
                             kind_reaches_native(rule->kind, json_get_text(options, "engine"))};
    if (!log_failure("left out a rule", selector_parse(rule->selector, &standing.selector)))
        g_array_append_val(rules->standing, standing);
}

static void take_set(Rules *rules, GBytes *packed)
{
    forget_set(rules);
    rules->packed = g_bytes_ref(packed);
    const Pb__RuleSet *set = rules->set =
        pb__rule_set__unpack(NULL, g_bytes_get_size(packed), g_bytes_get_data(packed, NULL));
    if (!set) {
        log_warn("the saved rules are damaged; waiting for the collector's", "path", rules->path);
        return;
    }
    rules->host_labels = pairs_to_labels(set->host_labels, set->n_host_labels);
    for (size_t i = 0; i < set->n_rules; i++)
        add_standing(rules, set->rules[i], NULL);
    for (size_t i = 0; i < set->n_triggers; i++)
        if (set->triggers[i]->rule)
            add_standing(rules, set->triggers[i]->rule, set->triggers[i]);
}

static GHashTable *follower_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

Rules *rules_open(const Settings *settings, SentryPost post)
{
    Rules *rules = g_new0(Rules, 1);
    rules->path = g_build_filename(settings->data, "rules", NULL);
    rules->settings = settings;
    rules->post = post;
    g_mutex_init(&rules->lock);
    rules->standing = g_array_new(false, false, sizeof(Standing));
    g_array_set_clear_func(rules->standing, standing_clear);
    rules->followers = follower_table_new();
    rules->leaving = g_ptr_array_new_with_free_func((GDestroyNotify)follower_free);

    char *saved = NULL;
    size_t size = 0;
    g_autoptr(Error) error = file_read(rules->path, MAX_FRAME_BYTES, &saved, &size);
    if (error && error->code != ERROR_NOT_FOUND)
        log_warn("could not read the saved rules", "error", error->message);
    g_autoptr(GBytes) packed = g_bytes_new_take(saved, size);
    take_set(rules, packed);
    return rules;
}

void rules_obey(Rules *rules, const Pb__RuleSet *set)
{
    size_t size = set ? pb__rule_set__get_packed_size(set) : 0;
    uint8_t *data = g_malloc(size + 1);
    if (set)
        pb__rule_set__pack(set, data);
    g_autoptr(GBytes) packed = g_bytes_new_take(data, size);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&rules->lock);
    if (g_bytes_equal(packed, rules->packed))
        return;
    take_set(rules, packed);
    log_failure("could not save the rules", file_replace(rules->path, data, size, 0600));
}

/* One pass over the processes. */
typedef struct {
    Rules *rules;
    GHashTable *wanted;
    int64_t continuous, armed; /* followers that are running */
} Pass;

static json_t *labels_of(const Rules *rules, const Process *process)
{
    json_t *labels = json_copy(process->labels);
    json_object_update(labels, rules->host_labels);
    return labels;
}

static bool has_a_place(const Pass *pass, const Standing *standing)
{
    const Settings *settings = pass->rules->settings;
    return standing->trigger ? pass->armed < settings->max_armed
                             : pass->continuous < settings->max_continuous;
}

static Follower *begin_follower(Pass *pass, const Standing *standing, const Process *process,
                                const json_t *labels)
{
    if (!has_a_place(pass, standing))
        return follower_refuse(
            standing->rule, process, labels,
            standing->trigger ? "the agent has armed as many triggers as its --max-armed"
                              : "the agent profiles as many processes as its --max-continuous");
    if (standing->trigger) {
        pass->armed++;
        return follower_arm(standing->trigger, process, labels, pass->rules->post);
    }
    pass->continuous++;
    return follower_start(standing->rule, process, labels, pass->rules->post.outbox);
}

/* All that a follower is told, so that any change brings a new one. */
static char *follower_key(const Standing *standing, const Process *process, const json_t *labels)
{
    const Pb__Trigger *trigger = standing->trigger;
    g_autofree char *labels_text = labels_format(labels);
    return g_strdup_printf("%s %" PRIu64 " %u %" PRIu64 " %d %" PRIu64 " %d %s", standing->rule->id,
                           standing->rule->keep_ms, trigger ? trigger->fleet_limit : 0,
                           trigger ? trigger->fleet_window_ms : 0, process->pid,
                           process->start_ticks, process->dotnet, labels_text);
}

static void want(Pass *pass, const Standing *standing, const Process *process, const json_t *labels)
{
    Rules *rules = pass->rules;
    char *key = follower_key(standing, process, labels);
    Follower *follower = g_hash_table_lookup(rules->followers, key);
    bool gets_a_place = follower && follower_was_refused(follower) && has_a_place(pass, standing);
    if (follower && !gets_a_place)
        g_hash_table_remove(rules->followers, key);
    else if (g_hash_table_size(pass->wanted) < MAX_LISTED)
        follower = begin_follower(pass, standing, process, labels);
    else
        follower = NULL;
    if (follower)
        g_hash_table_insert(pass->wanted, key, follower);
    else
        g_free(key);
}

/* .NET processes come first, because they decide which native ones count. */
static void want_matches(Pass *pass, const Standing *standing, const GPtrArray *processes)
{
    g_autoptr(NativeChoice) choice =
        standing->reaches_native ? native_choice_new(standing->selector) : NULL;
    for (int native = 0; native <= (choice != NULL); native++) {
        for (unsigned i = 0; i < processes->len; i++) {
            const Process *process = processes->pdata[i];
            if (process->dotnet == native)
                continue;
            g_autoptr(json_t) labels = labels_of(pass->rules, process);
            if (!selector_matches(standing->selector, labels))
                continue;
            if (!native)
                native_choice_note_dotnet(choice, labels);
            if (!native || native_choice_takes(choice, labels))
                want(pass, standing, process, labels);
        }
    }
}

static bool has_expired(const Standing *standing)
{
    uint64_t end_ms = standing->trigger ? standing->trigger->expires_at_ms : 0;
    return end_ms && (uint64_t)clock_now_us() / 1000 >= end_ms;
}

static void want_all(void *context, const GPtrArray *processes)
{
    Pass *pass = context;
    for (unsigned i = 0; i < pass->rules->standing->len; i++) {
        const Standing *standing = &g_array_index(pass->rules->standing, Standing, i);
        if (!has_expired(standing))
            want_matches(pass, standing, processes);
    }
}

static void count_running(void *key, void *follower, void *context)
{
    Pass *pass = context;
    *(follower_is_armed(follower) ? &pass->armed : &pass->continuous) +=
        !follower_has_ended(follower);
}

static void dismiss(void *key, void *follower, void *context)
{
    Rules *rules = context;
    follower_stop(follower);
    g_ptr_array_add(rules->leaving, follower);
    rules->has_news = true;
}

static void dismiss_or_retire(void *key, void *follower, void *context)
{
    Rules *rules = context;
    /* A process leaves the inventory as it dies, which is when its last seconds are wanted. */
    if (!follower_retire(follower))
        follower_stop(follower);
    g_ptr_array_add(rules->leaving, follower);
    rules->has_news = true;
}

static void collect_news(void *key, void *follower, void *rules)
{
    if (follower_take_news(follower))
        ((Rules *)rules)->has_news = true;
}

void rules_apply(Rules *rules, Inventory *inventory)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&rules->lock);
    Pass pass = {rules, follower_table_new()};
    g_hash_table_foreach(rules->followers, count_running, &pass);
    if (rules->standing->len > 0)
        inventory_visit(inventory, want_all, &pass);
    g_hash_table_foreach(rules->followers, dismiss_or_retire, rules);
    g_hash_table_unref(rules->followers);
    rules->followers = pass.wanted;
    g_hash_table_foreach(rules->followers, collect_news, rules);
    for (unsigned i = rules->leaving->len; i-- > 0;)
        if (follower_has_ended(rules->leaving->pdata[i]))
            g_ptr_array_remove_index_fast(rules->leaving, i);
}

bool rules_have_news(const Rules *rules)
{
    return rules->has_news;
}

void rules_report(Rules *rules, Pb__Poll *poll, GPtrArray *owned)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&rules->lock);
    if (!atomic_exchange(&rules->has_news, false) && !poll->all_processes)
        return;
    g_autoptr(GPtrArray) targets = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, rules->followers);
    for (void *follower; g_hash_table_iter_next(&each, NULL, &follower);)
        g_ptr_array_add(targets, follower_report(follower, owned));
    Pb__RuleReport *report = poll->rule_report = message_new(&pb__rule_report__descriptor, owned);
    report->targets = repeated_field(targets, owned, &report->n_targets);
}

void rules_wind_down(Rules *rules)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&rules->lock);
    g_hash_table_foreach(rules->followers, dismiss, rules);
    g_hash_table_remove_all(rules->followers);
    g_ptr_array_set_size(rules->leaving, 0);
}

void rules_free(Rules *rules)
{
    if (!rules)
        return;
    rules_wind_down(rules);
    forget_set(rules);
    g_array_unref(rules->standing);
    g_hash_table_unref(rules->followers);
    g_ptr_array_unref(rules->leaving);
    g_mutex_clear(&rules->lock);
    g_free(rules->path);
    g_free(rules);
}
