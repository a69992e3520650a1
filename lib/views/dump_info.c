#include "lib/views/dump_info.h"

#include <inttypes.h>

#include "lib/base/text.h"
#include "lib/views/report.h"

/* Those with an exception come first, so that no limit hides one. */
static json_t *rank_threads(const json_t *threads, int64_t limit)
{
    json_t *ranked = json_array(), *thread;
    size_t index;
    json_array_foreach (threads, index, thread)
        if (json_object_get(thread, "exception"))
            json_array_append(ranked, thread);
    json_array_foreach (threads, index, thread)
        if (!json_object_get(thread, "exception") &&
            (limit == 0 || (int64_t)json_array_size(ranked) < limit))
            json_array_append(ranked, thread);
    return ranked;
}

void dump_info_report(const json_t *about, int64_t limit, json_t *report)
{
    const json_t *threads = json_object_get(about, "threads");
    json_object_update(report, (json_t *)about);
    json_object_set_new(report, "threads", rank_threads(threads, limit));
    json_object_set_new(report, "thread_count", json_integer((json_int_t)json_array_size(threads)));
}

bool dump_info_is_in(const json_t *report)
{
    return json_object_get(report, "modules");
}

static void print_thread(FILE *out, const json_t *thread)
{
    const json_t *stack = json_object_get(thread, "stack");
    fprintf(out, "\nThread %" PRId64 " (managed id %" PRId64 ")%s\n",
            json_get_integer(thread, "tid"), json_get_integer(thread, "managed_id"),
            json_array_size(stack) ? "" : ": no managed frames");
    const char *lead = "Exception";
    for (const json_t *exception = json_object_get(thread, "exception"); exception;
         exception = json_object_get(exception, "inner"), lead = "Caused by")
        text_print_line(out, "  %s %s: %s", lead, json_get_text_or(exception, "type", ""),
                        json_get_text_or(exception, "message", "(no message)"));
    for (size_t i = 0; i < json_array_size(stack); i++)
        text_print_line(out, "    %s", json_nth_text(stack, i) ?: "");
}

void dump_info_print(FILE *out, const json_t *report)
{
    static const Column columns[] = {
        {"Address", "address"}, {"Kind", "kind"}, {"Module", "path"}, {0}};
    size_t index;
    json_t *thread;
    json_array_foreach (json_object_get(report, "threads"), index, thread)
        print_thread(out, thread);
    report_print_cut(out, report, "threads", "thread_count", "threads");
    fputc('\n', out);
    table_print_text(out, &(Table){"modules", columns}, report);
}
