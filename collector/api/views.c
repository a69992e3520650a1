/* Routes that read stored captures: every view, and the profiles themselves. */
#include <fcntl.h>
#include <microhttpd.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collector/api/route.h"
#include "collector/ingest/history.h"
#include "lib/base/files.h"
#include "lib/profile/codec.h"
#include "lib/views/stored.h"
#include "lib/views/view.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static bool has_hung_up(const Request *request)
{
    int fd =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    return poll(&(struct pollfd){fd, POLLRDHUP}, 1, 0) > 0;
}

/* A long query gives way to dispatch and ingest. Its thread serves only this client, and stays so.
 */
static Error *check_cost(void *context)
{
    enum { CHECK_EVERY_MS = 100, GIVES_WAY_AFTER_MS = 5000, NICENESS = 5 };
    Request *request = context;
    int64_t now_ms = monotonic_ms(), taken_ms = now_ms - request->started_ms;
    if (taken_ms > request->api->query_timeout_ms)
        return query_too_slow(request->api->query_timeout_ms);
    if (now_ms < request->checked_ms + CHECK_EVERY_MS)
        return NULL;
    request->checked_ms = now_ms;
    if (taken_ms > GIVES_WAY_AFTER_MS && getpriority(PRIO_PROCESS, gettid()) < NICENESS)
        setpriority(PRIO_PROCESS, gettid(), NICENESS);
    return has_hung_up(request) ? error_new(ERROR_MISUSE, "the client hung up") : NULL;
}

static History history_of(Request *request)
{
    History history = history_resolver(request->api->store, request->options,
                                       request->principal->role == ROLE_ADMIN);
    history.tick = (Tick){check_cost, request};
    return history;
}

/* A file is finished before its first byte is sent, so that a late error is still an error. */
static Error *open_answer_file(Request *request, FILE **ret)
{
    TRY(file_scratch(&request->file_fd));
    *ret = fdopen(fcntl(request->file_fd, F_DUPFD_CLOEXEC, 3), "w");
    return *ret ? NULL : error_errno("opening a temporary file");
}

static Error *finish_answer_file(FILE *file)
{
    return fflush(file) != 0 || ferror(file) ? error_errno("writing a temporary file") : NULL;
}

static Error *read_query(Request *request, const View *view)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new_null_terminated(8, NULL, true);
    g_ptr_array_add(groups, (void *)source_options);
    g_ptr_array_add(groups, (void *)range_options);
    for (OptionGroups group = view->options; group && *group; group++)
        g_ptr_array_add(groups, (void *)*group);
    TRY(options_add_json(request->options, (OptionGroups)groups->pdata, request->query));
    bool has_base = options_has(request->options, "base");
    if (!options_has(request->options, "source") || (view->compares && !has_base))
        return error_new(ERROR_MISUSE, "%s needs 'source'%s in the query", view->name,
                         view->compares ? " and 'base'" : "");
    if (has_base && !view->compares && !options_find(view->options, "baseline"))
        return error_new(ERROR_MISUSE, "%s compares nothing, so it takes no 'base'", view->name);
    return NULL;
}

static Error *run_view(Request *request)
{
    const View *view = view_find(request_name(request, 0));
    if (!view)
        return error_hint(
            error_new(ERROR_NOT_FOUND, "there is no view '%s'", request_name(request, 0)),
            "see " API_ROOT "/openapi.json");
    TRY(read_query(request, view));

    g_autoptr(FILE) file = NULL;
    if (view->writes_file)
        TRY(open_answer_file(request, &file));
    History history = history_of(request);
    ViewRequest asked = {
        .source = options_text(request->options, "source"),
        .base_source =
            options_text(request->options, "base") ?: options_text(request->options, "baseline"),
        .options = request->options,
        .resolver = &history.resolver,
        .out = file,
        .out_name = options_text(request->options, "file-name"),
    };
    TRY(view_run(view, &asked, &request->answer));
    if (!file)
        return NULL;
    request->media_type = g_strdup(json_get_text(request->answer, "media_type"));
    request->file_name = g_strconcat(view->name, json_get_text(request->answer, "extension"), NULL);
    return finish_answer_file(file);
}

static const OptionSpec profile_options[] = {
    {"source", "SOURCE", "the stored captures to read"},
    {"read", "JSON", "what to read: {raw, threads, when, windowed, from_ns, to_ns, metric}"},
    {0},
};

static Error *write_part(const Profile *part, void *file)
{
    return profile_set_append(file, part);
}

static Error *send_profiles(Request *request)
{
    const char *source = options_text(request->options, "source");
    g_autoptr(json_t) asked = json_loads(options_text(request->options, "read") ?: "{}", 0, NULL);
    if (!source || !json_is_object(asked))
        return error_new(ERROR_MISUSE,
                         "the query needs 'source', and 'read' must be a JSON object");
    ReadOptions options = read_options_from_json(asked);

    g_autoptr(FILE) file = NULL;
    TRY(open_answer_file(request, &file));
    History history = history_of(request);
    request->answer = json_pack("{s[]}", "warnings");
    request->file_name = g_strdup("profiles.pb");
    TRY(history.resolver.read(&history.resolver, source, &options, write_part, file,
                              request->answer));
    return finish_answer_file(file);
}

const Route view_routes[] = {
    {"GET", API_ROOT "/views/{name}", READERS, run_view,
     "Run a view; each is described under its own name", .lane = LANE_VIEWS},
    {"GET", API_ROOT "/profiles", READERS, send_profiles,
     "A source's profiles as protobuf messages, each after its size in four bytes",
     OPTION_GROUPS(profile_options, range_options), .lane = LANE_VIEWS},
    {0},
};
