#include "lib/views/figure_log.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/views/gate.h"

enum { NAMES_IN_HINT = 12 };

static uint32_t number_of(FigureLog *log, const char *key)
{
    if (!json_object_get(log->numbers, key))
        json_object_set_new(log->numbers, key,
                            json_integer((json_int_t)json_object_size(log->numbers) + 1));
    return json_get_integer(log->numbers, key);
}

static FigureValue place(FigureLog *log, const Origin *origin)
{
    const char *host = json_get_text(origin->labels, "host");
    g_autofree char *run =
        gate_process_of(origin) ?: g_strdup_printf("\n\n%zu", json_object_size(log->numbers));
    FigureValue value = {origin->started_at_us, .run = number_of(log, run),
                         .in_test = log->in_test};
    value.host = host ? number_of(log, host) : 0;
    return value;
}

static GArray *values_for(FigureLog *log, const char *name)
{
    GArray *values = figure_log_values(log, name);
    if (values || !figure_find(name))
        return values;
    if (log->chosen ? strcmp(name, log->chosen) != 0 : log->names->len == MAX_NOTED_FIGURES) {
        if (json_array_size(log->absent) < NAMES_IN_HINT)
            json_append_once(log->absent, "%s", name);
        return NULL;
    }
    char *own = g_strdup(name);
    g_ptr_array_add(log->names, own);
    g_hash_table_insert(log->values, own, values = g_array_new(false, false, sizeof(FigureValue)));
    return values;
}

static Error *note(const Profile *part, void *context)
{
    FigureLog *log = context;
    FigureValue value =
        json_object_size(part->origin.figures) ? place(log, &part->origin) : (FigureValue){0};
    const char *name;
    json_t *number;
    json_object_foreach (part->origin.figures, name, number) {
        GArray *values = values_for(log, name);
        value.value = json_number_value(number);
        if (values)
            g_array_append_val(values, value);
    }
    return log->visit(part, log->context);
}

static Error *read_through(Resolver *self, const char *source, const ReadOptions *options,
                           PartVisitor visit, void *context, json_t *report)
{
    FigureLog *log = (FigureLog *)self;
    ReadOptions with_figures = *options;
    with_figures.figures = !options->raw;
    log->in_test = source == log->request.source;
    log->visit = visit;
    log->context = context;
    return log->inner->read(log->inner, source, &with_figures, note, log, report);
}

void figure_log_init(FigureLog *log, const ViewRequest *request)
{
    const char *metric = options_text(request->options, "metric");
    *log = (FigureLog){
        .resolver = {read_through},
        .request = *request,
        .chosen = figure_find(metric) ? metric : NULL,
        .names = g_ptr_array_new_with_free_func(g_free),
        .inner = request->resolver,
        .values =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref),
        .numbers = json_object(),
        .absent = json_array(),
    };
    log->request.resolver = &log->resolver;
}

void figure_log_clear(FigureLog *log)
{
    g_hash_table_unref(log->values);
    g_ptr_array_unref(log->names);
    json_decref(log->numbers);
    json_decref(log->absent);
}

GArray *figure_log_values(const FigureLog *log, const char *name)
{
    return g_hash_table_lookup(log->values, name);
}

static Error *refuse_stack_options(const FigureLog *log)
{
    static const char *const names[] = {
        "group",   "group-by", "just-my-code", "fold",      "fold-percent", "include",
        "exclude", "live",     "process",      "thread",    "blocked",      "raw",
        "focus",   "measure",  "from-offset",  "to-offset",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (options_has(log->request.options, names[i]))
            return error_new(ERROR_MISUSE,
                             "%s is a figure of whole captures, so --%s does not apply",
                             log->chosen, names[i]);
    return NULL;
}

static Error *add_to_trust(const Profile *part, void *trust)
{
    trust_add(trust, part);
    return NULL;
}

static unsigned count_values(const FigureLog *log)
{
    const GArray *values = figure_log_values(log, log->chosen);
    return values ? values->len : 0;
}

static Error *no_such_figure(const FigureLog *log, const char *source)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(log->absent); i++)
        text_list_add(known, json_nth_text(log->absent, i));
    Error *error = error_new(ERROR_CONFLICT, "%s has no figure '%s'", source, log->chosen);
    return known->len ? error_hint(error, "among those that it has are %s", known->str)
                      : error_hint(error, "captures of the kind %s have it",
                                   figure_find(log->chosen)->kind);
}

Error *figure_log_read(FigureLog *log, const char *source, json_t *report)
{
    TRY(refuse_stack_options(log));
    g_auto(Trust) trust = {0};
    unsigned before = count_values(log);
    TRY(read_through(&log->resolver, source, &(ReadOptions){.kind = figure_find(log->chosen)->kind},
                     add_to_trust, &trust, report));
    unsigned captures = count_values(log) - before;
    if (captures == 0)
        return no_such_figure(log, source);
    json_t *warnings = json_object_get(report, "warnings");
    if (captures < trust.parts)
        json_append_once(warnings, "left out %.0f capture%s without this figure",
                         (double)(trust.parts - captures), text_plural(trust.parts - captures));
    trust_warn(&trust, 0, warnings);
    json_object_set_new(report, "captures", json_integer(captures));
    return NULL;
}
