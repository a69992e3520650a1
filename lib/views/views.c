#include <string.h>

#include "lib/views/fired.h"
#include "lib/views/view.h"

extern const View callers_view, diff_view, export_view, flame_view, info_view, outliers_view,
    report_view, top_view, tree_view, trend_view;

extern const View counters_view, events_view, exceptions_view, gc_view, jit_view, timeline_view;
extern const View heap_view, lines_view, roots_view, source_view;

const View *const views[] = {
    &top_view,        &tree_view,     &callers_view,  &flame_view,    &source_view, &lines_view,
    &diff_view,       &trend_view,    &outliers_view, &report_view,   &gc_view,     &jit_view,
    &exceptions_view, &counters_view, &events_view,   &timeline_view, &heap_view,   &roots_view,
    &export_view,     &info_view,     NULL,
};

const OptionSpec baseline_options[] = {{"baseline", "SOURCE", "compare with this source"}, {0}};

const View *view_find(const char *name)
{
    for (const View *const *view = views; *view; view++)
        if (strcmp((*view)->name, name) == 0)
            return *view;
    return NULL;
}

Error *view_run(const View *view, const ViewRequest *request, json_t **ret_report)
{
    if (view->compares && !request->base_source)
        return error_new(ERROR_MISUSE, "%s needs two sources, BASE and TEST", view->name);
    g_autoptr(json_t) report = json_pack("{s[]}", "warnings");
    FiredResolver noting = fired_resolver(request->resolver);
    ViewRequest noted = *request;
    noted.resolver = &noting.resolver;
    TRY(view->run(&noted, report));
    *ret_report = g_steal_pointer(&report);
    return NULL;
}
