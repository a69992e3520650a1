/* Runs any view: here on files, or at the collector on stored captures. */
#include <string.h>
#include <sys/stat.h>

#include "cli/dumps.h"
#include "cli/follow.h"
#include "cli/remote.h"
#include "lib/base/text.h"
#include "lib/spec/spec.h"
#include "lib/symbols/symbol_path.h"
#include "lib/views/gate.h"
#include "lib/views/stored.h"
#include "lib/wire/secret.h"

enum { EXIT_REGRESSED = 3, EXIT_INCONCLUSIVE = 4 };

const View *view_of_kind(const char *name)
{
    const CaptureKind *kind = kind_find(name);
    return view_find(kind && kind->view ? kind->view : "top") ?: view_find("info");
}

bool view_shows_lines(const View *view)
{
    return view && (view == view_find("source") || view == view_find("top"));
}

Error *view_print_file(const Invocation *invocation, const View *view, const char *path)
{
    g_autoptr(Options) defaults = options_new();
    ViewRequest request = {.source = path, .options = defaults, .resolver = file_resolver()};
    g_autoptr(json_t) report = NULL;
    TRY(view_run(view, &request, &report));
    print_view(invocation, view, report);
    return NULL;
}

static Error *compute(const Invocation *invocation, ViewRequest request, json_t **ret_report)
{
    const View *view = invocation->command->view;
    unsigned remote = is_remote_source(request.source) + is_remote_source(request.base_source);
    if (remote == 0 &&
        (options_has(request.options, "since") || options_has(request.options, "until")))
        return error_hint(
            error_new(ERROR_MISUSE,
                      "--since and --until choose stored captures, and do not apply to a file"),
            "--from-offset and --to-offset choose a part of a capture");
    if (text_is_hex(request.source, ID_LENGTH) && !g_file_test(request.source, G_FILE_TEST_EXISTS))
        return error_hint(error_new(ERROR_NOT_FOUND, "there is no file %s", request.source),
                          "for the stored capture, write capture:%s", request.source);
    if (view_shows_lines(view))
        TRY(symbol_path_configure(request.options));
    if (remote == 0)
        return view_run(view, &request, ret_report);

    /* Before connecting, so that misuse shows without a collector. */
    const char *sources[] = {request.base_source, request.source};
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        g_autoptr(StoredSource) parsed = NULL;
        if (is_remote_source(sources[i]))
            TRY(stored_source_parse(sources[i], &parsed));
    }
    g_autoptr(HttpClient) client = NULL;
    TRY(connection_open(invocation, &client));
    if (remote == 1U + (request.base_source != NULL) &&
        !options_has(request.options, "symbol-path"))
        return remote_view(client, view, &request, ret_report);
    MixedResolver mixed = mixed_resolver(client, request.options);
    request.resolver = &mixed.resolver;
    return view_run(view, &request, ret_report);
}

static int gate_status(const json_t *report)
{
    const char *gate = json_get_text_or(report, "gate", GATE_PASSED);
    if (strcmp(gate, GATE_PASSED) == 0)
        return 0;
    return strcmp(gate, GATE_REGRESSED) == 0 ? EXIT_REGRESSED : EXIT_INCONCLUSIVE;
}

/* A view keeps only a part of what it reads, and a capture cannot be taken again. */
static Error *check_source_is_kept(const char *source, const char *output)
{
    struct stat from, to;
    if (source && output && stat(source, &from) == 0 && stat(output, &to) == 0 &&
        S_ISREG(from.st_mode) && from.st_dev == to.st_dev && from.st_ino == to.st_ino)
        return error_new(ERROR_MISUSE, "-o would overwrite the source, %s", source);
    return NULL;
}

static Error *run_view(Invocation *invocation)
{
    const View *view = invocation->command->view;
    ViewRequest request = {
        .base_source = view->compares ? options_argument(invocation->options, 0)
                                      : options_text(invocation->options, "baseline"),
        .source = options_argument(invocation->options, view->compares),
        .options = invocation->options,
        .resolver = file_resolver(),
    };
    if (view_reads_dumps(view))
        dumps_enable(invocation->options);
    g_autoptr(OutputFile) output = NULL;
    if (view->writes_file) {
        request.out_name = options_text(invocation->options, "output");
        TRY(check_source_is_kept(request.source, request.out_name));
        TRY(check_source_is_kept(request.base_source, request.out_name));
        TRY(command_output(invocation, &output));
        request.out = output->stream;
    }

    g_autoptr(json_t) report = NULL;
    TRY(compute(invocation, request, &report));
    if (view->finish_locally)
        TRY(view->finish_locally(invocation->options, report));
    if (output)
        TRY(output_commit(output));
    invocation->status = gate_status(report);
    if (!output || wants_json(invocation)) {
        print_view(invocation, view, report);
        return NULL;
    }
    if (output->stream != stdout)
        print_note("wrote %s", request.out_name);
    print_warnings(report);
    return NULL;
}

static Error *run_or_follow(Invocation *invocation)
{
    if (follow_is_asked(invocation))
        return follow_run(invocation);
    if (!options_argument(invocation->options, 0))
        return error_hint(error_new(ERROR_MISUSE, "events needs SOURCE"),
                          "see 'fleetprof events --help'");
    return run_view(invocation);
}

Command view_command(const View *view)
{
    bool follows = view == view_find("events");
    const char *source = view->compares ? "BASE TEST" : "SOURCE";
    return (Command){
        .name = view->name,
        .arguments = view->writes_file ? "SOURCE -o FILE" : source,
        .min_arguments = !follows + view->compares,
        .max_arguments = 1 + view->compares,
        .summary = view->summary,
        .details = view->details,
        .examples = view->examples,
        .options = view->options,
        .view = view,
        .run = follows ? run_or_follow : run_view,
    };
}
