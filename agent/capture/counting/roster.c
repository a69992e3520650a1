#include "agent/capture/counting/roster.h"

#include "lib/base/json_sum.h"
#include "lib/dotnet/names.h"

enum { MAX_REASONS = 32, MAX_NAMES_LISTED = 40, MAX_LISTED_NAME_CHARACTERS = 200 };
enum { COUNTERS_IN_CACHE_LINE = 8, MAX_AVERAGE_TEXT_BYTES = 1024 };

static void module_free(void *data)
{
    CountedModule *module = data;
    g_free(module->name);
    g_free(module->path);
    g_free(module);
}

static void method_free(CountedMethod *method)
{
    g_free(method->function);
    g_array_unref(method->offsets);
    g_free(method);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CountedMethod, method_free)

void roster_init(Roster *roster)
{
    roster->modules = g_ptr_array_new_with_free_func(module_free);
    roster->methods = g_ptr_array_new_with_free_func((GDestroyNotify)method_free);
    roster->counter_count = TRACER_FIRST_COUNTER;
    roster->skipped = json_object();
}

void roster_clear(Roster *roster)
{
    g_clear_pointer(&roster->methods, g_ptr_array_unref);
    g_clear_pointer(&roster->modules, g_ptr_array_unref);
    json_decref(roster->skipped);
}

/* As views will show it. */
static char *tidy_name(const CountedModule *module, const char *function, FrameTable *scratch)
{
    FrameId frame = dotnet_tidy_method(module->name, function, scratch);
    return frame ? g_strdup(scratch->frames[frame].name)
                 : g_strconcat(module->name, "!", function, NULL);
}

static void list_as_skipped(Roster *roster, const char *name, const char *reason)
{
    if (!json_object_get(roster->skipped, reason) &&
        json_object_size(roster->skipped) >= MAX_REASONS)
        reason = "of other reasons";
    if (!json_object_get(roster->skipped, reason))
        json_object_set_new(roster->skipped, reason, json_pack("{s[]}", "names"));
    json_t *entry = json_object_get(roster->skipped, reason);
    json_t *names = json_object_get(entry, "names");
    g_autofree char *shortened =
        g_utf8_substring(name, 0, MIN(g_utf8_strlen(name, -1), MAX_LISTED_NAME_CHARACTERS));
    if (json_array_size(names) < MAX_NAMES_LISTED)
        json_append_once(names, "%s", shortened);
    else
        json_add(entry, "more", 1);
}

static Error *enlist(Roster *roster, uint32_t module_number, CountedMethod **method,
                     char **ret_skip)
{
    const char *skip = NULL;
    TRY(roster->kind->plan(roster->kind_state, *method, &skip));
    uint32_t count = (*method)->offsets->len;
    if (count > TRACER_MAX_OFFSETS || count > TRACER_MAX_COUNTERS - roster->counter_count)
        skip = "there are not enough counters";
    *ret_skip = g_strdup(skip);
    if (skip || count == 0)
        return NULL;
    TracerRequest request = {.verb = TRACER_CHOOSE,
                             .module = module_number,
                             .token = (*method)->token,
                             .counter = roster->counter_count};
    TRY(channel_ask(roster->channel, request, (*method)->offsets));
    *ret_skip = channel_refusal(roster->channel);
    if (*ret_skip)
        return NULL;
    (*method)->first_counter = roster->counter_count;
    /* Threads in different methods then keep out of each other's way. */
    uint32_t step = roster->is_tree ? 1 : COUNTERS_IN_CACHE_LINE;
    roster->counter_count += (count + step - 1) / step * step;
    g_ptr_array_add(roster->methods, g_steal_pointer(method));
    return NULL;
}

/* The target chooses its names, so the agent's memory needs a limit. */
static Error *admit_text(Roster *roster, size_t bytes)
{
    size_t limit = (size_t)roster->limit * MAX_AVERAGE_TEXT_BYTES;
    roster->text_bytes += bytes;
    if (roster->text_bytes <= limit)
        return NULL;
    return error_hint(
        error_new(ERROR_LIMIT, "the chosen methods' names are past the limit of %zu bytes", limit),
        "name a namespace or a type");
}

static Error *consider(Roster *roster, uint32_t module_number, CountedMethod **method,
                       FrameTable *scratch)
{
    g_autofree char *name = tidy_name((*method)->module, (*method)->function, scratch);
    bool matches = false;
    TRY(method_choice_match(roster->choice, name, &matches));
    if (!matches)
        return NULL;
    if (++roster->matched > roster->limit)
        return error_hint(error_new(ERROR_LIMIT,
                                    "--methods names more than the limit of %u methods",
                                    roster->limit),
                          "name a namespace or a type");
    TRY(admit_text(roster, strlen(name) + strlen((*method)->function)));
    if (roster->kind->takes_inner_methods)
        method_choice_add_inner(roster->choice, name);
    g_autofree char *skip = NULL;
    TRY(enlist(roster, module_number, method, &skip));
    if (skip)
        list_as_skipped(roster, name, skip);
    return NULL;
}

static Error *malformed(const char *what)
{
    return error_new(ERROR_BAD_DATA, "the tracer sent a malformed %s", what);
}

/* Takes the page of methods that is the channel's latest answer. */
static Error *take_page(Roster *roster, const CountedModule *module, uint32_t module_number)
{
    size_t size = cursor_left(&roster->channel->data);
    g_autofree void *page = g_memdup2(roster->channel->data.at, size);
    g_autoptr(FrameTable) scratch = frames_new();
    for (Cursor in = cursor_over(page, size, 0); cursor_more(&in);) {
        uint32_t token = cursor_u32(&in), name_bytes = cursor_u32(&in);
        const char *name = (const char *)cursor_bytes(&in, name_bytes);
        if (cursor_failed(&in) || name_bytes > TRACER_MAX_NAME_BYTES)
            return malformed("list of methods");
        g_autoptr(CountedMethod) method = g_new(CountedMethod, 1);
        *method = (CountedMethod){module, token, g_utf8_make_valid(name, name_bytes),
                                  g_array_new(false, false, sizeof(uint32_t))};
        TRY(consider(roster, module_number, &method, scratch));
    }
    return NULL;
}

static Error *take_methods(Roster *roster, CountedModule *module, uint32_t number)
{
    Channel *channel = roster->channel;
    uint32_t token = 0;
    do {
        TRY(channel_ask(
            channel, (TracerRequest){.verb = TRACER_LIST, .module = number, .token = token}, NULL));
        g_autofree char *refusal = channel_refusal(channel);
        if (refusal) {
            g_autofree char *all = g_strdup_printf("any of %s", module->name);
            list_as_skipped(roster, all, refusal);
            return NULL;
        }
        if (channel->reply.value && channel->reply.value <= token)
            return malformed("list of methods");
        token = channel->reply.value;
        memcpy(module->mvid, channel->reply.mvid, sizeof(module->mvid));
        TRY(take_page(roster, module, number));
    } while (token);
    return NULL;
}

static char *take_text(Cursor *in)
{
    size_t length = strnlen((const char *)in->at, MIN(cursor_left(in), TRACER_MAX_NAME_BYTES));
    const char *text = (const char *)cursor_bytes(in, length + 1);
    return text ? g_utf8_make_valid(text, (gssize)length) : NULL;
}

Error *roster_take_module(Roster *roster, bool *ret_found)
{
    Channel *channel = roster->channel;
    TRY(channel_demand(channel, (TracerRequest){.verb = TRACER_NEXT_MODULE}));
    uint32_t number = channel->reply.value, matched = roster->matched;
    *ret_found = number != 0;
    if (!number)
        return NULL;
    CountedModule *module = g_new0(CountedModule, 1);
    g_ptr_array_add(roster->modules, module);
    module->name = take_text(&channel->data);
    module->path = take_text(&channel->data);
    if (!module->path || ++roster->modules_seen > TRACER_MAX_MODULES)
        return malformed("module");
    if (method_choice_enter(roster->choice, module))
        TRY(take_methods(roster, module, number));
    if (roster->matched > matched)
        return admit_text(roster, strlen(module->name) + strlen(module->path));
    g_ptr_array_remove_index(roster->modules, roster->modules->len - 1);
    return NULL;
}

static int compare_counter(const void *counter, const void *entry)
{
    uint32_t left = *(const uint32_t *)counter;
    uint32_t right = (*(CountedMethod *const *)entry)->first_counter;
    return (left > right) - (left < right);
}

CountedMethod *roster_find(const Roster *roster, uint32_t counter)
{
    const GPtrArray *all = roster->methods;
    CountedMethod **found = all->len
                                ? (CountedMethod **)bsearch(&counter, (void *)all->pdata, all->len,
                                                            sizeof(void *), compare_counter)
                                : NULL;
    return found ? *found : NULL;
}

void roster_drop(Roster *roster, CountedMethod *method, const char *reason)
{
    g_autoptr(FrameTable) scratch = frames_new();
    g_autofree char *name = tidy_name(method->module, method->function, scratch);
    if (method->offsets->len)
        list_as_skipped(roster, name, reason);
    g_array_set_size(method->offsets, 0);
}

void roster_warn(const Roster *roster, json_t *warnings)
{
    const char *reason;
    json_t *entry;
    json_object_foreach (roster->skipped, reason, entry) {
        const json_t *names = json_object_get(entry, "names");
        size_t listed = json_array_size(names), more = json_get_integer(entry, "more");
        g_autoptr(GString) list = g_string_new(NULL);
        for (size_t i = 0; i < listed; i++)
            g_string_append_printf(list, "%s%s", i ? "; " : "", json_nth_text(names, i));
        if (more)
            g_string_append_printf(list, "; and %zu more", more);
        json_append_once(warnings, "skipped, because %s: %s", reason, list->str);
    }
}
