/* Runs any view: here on files, or at the collector on stored captures. */
#include <string.h>

#include "cli/command.h"
#include "lib/base/files.h"
#include "lib/base/text.h"

Error *view_print_file(const Invocation *invocation, const View *view, const char *path)
{
    g_autoptr(Options) defaults = options_new();
    ViewRequest request = {.source = path, .options = defaults, .resolver = file_resolver()};
    g_autoptr(json_t) report = NULL;
    TRY(view_run(view, &request, &report));
    print_view(invocation, view, report);
    return NULL;
}

static Error *open_output(const Invocation *invocation, OutputFile **ret)
{
    const char *path = options_text(invocation->options, "output");
    if (!path)
        return error_new(ERROR_MISUSE, "%s needs -o FILE (- for stdout)",
                         invocation->command->name);
    if (strcmp(path, "-") == 0 && wants_json(invocation))
        return error_new(ERROR_MISUSE, "--json and -o - would both write to stdout");
    return output_open(path, ret);
}

static Error *run_view(Invocation *invocation)
{
    const View *view = invocation->command->view;
    ViewRequest request = {
        .base_source = view->compares ? options_argument(invocation->options, 0) : NULL,
        .source = options_argument(invocation->options, view->compares),
        .options = invocation->options,
        .resolver = file_resolver(),
    };
    g_autoptr(OutputFile) output = NULL;
    if (view->writes_file) {
        TRY(open_output(invocation, &output));
        request.out = output->stream;
        request.out_name = options_text(invocation->options, "output");
    }

    g_autoptr(json_t) report = NULL;
    TRY(view_run(view, &request, &report));
    if (output)
        TRY(output_commit(output));
    if (!output || wants_json(invocation)) {
        print_view(invocation, view, report);
        return NULL;
    }
    if (output->stream != stdout)
        text_print_line(stderr, "wrote %s", request.out_name);
    print_warnings(report);
    return NULL;
}

Command view_command(const View *view)
{
    const char *source = view->compares ? "BASE TEST" : "SOURCE";
    return (Command){
        .name = view->name,
        .arguments = view->writes_file ? "SOURCE -o FILE" : source,
        .min_arguments = 1 + view->compares,
        .max_arguments = 1 + view->compares,
        .summary = view->summary,
        .details = view->details,
        .examples = view->examples,
        .options = view->options,
        .view = view,
        .run = run_view,
    };
}
