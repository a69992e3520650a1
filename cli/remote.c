#include "cli/remote.h"

#include <unistd.h>

#include "lib/base/files.h"
#include "lib/profile/codec.h"
#include "lib/views/stored.h"

/* The collector is silent while it computes. */
enum { VIEW_PATIENCE_S = 900 };

bool is_remote_source(const char *source)
{
    return source && (!*source || (source_is_stored(source) && access(source, F_OK) != 0));
}

static Error *add_source(json_t *query, const char *name, const char *source)
{
    g_autofree char *pinned = NULL;
    TRY(stored_source_pin(source, &pinned));
    json_object_set_new(query, name, json_text(pinned));
    return NULL;
}

static Error *write_to_stream(const void *data, size_t size, void *stream)
{
    return fwrite(data, 1, size, stream) == size ? NULL : error_errno("writing the output");
}

Error *remote_view(HttpClient *client, const View *view, const ViewRequest *request,
                   json_t **ret_report)
{
    g_autoptr(json_t) query = options_to_json(request->options, view->options);
    TRY(add_source(query, "source", request->source));
    if (request->base_source)
        TRY(add_source(query, "base", request->base_source));
    TRY(query_add_range(query, request->options));
    if (request->out_name) {
        g_autofree char *name = g_path_get_basename(request->out_name);
        json_object_set_new(query, "file-name", json_text(name));
    }
    g_autofree char *path = http_path("views", view->name, "");
    HttpRequest call = {"GET",
                        path,
                        query,
                        .sink = request->out ? write_to_stream : NULL,
                        .context = request->out,
                        .patience_s = VIEW_PATIENCE_S};
    return http_send(client, &call, ret_report);
}

static Error *write_to_descriptor(const void *data, size_t size, void *fd)
{
    return fd_write_all(*(int *)fd, data, size, "a temporary file");
}

static Error *fetch_profiles(const MixedResolver *mixed, const char *source,
                             const ReadOptions *options, json_t *report, Input **ret)
{
    g_autoptr(json_t) read = read_options_to_json(options);
    g_autofree char *read_text = json_to_text(read);
    g_autoptr(json_t) query = json_pack("{ss}", "read", read_text);
    TRY(add_source(query, "source", source) ?: query_add_range(query, mixed->options));

    AUTO_FD fd = -1;
    TRY(file_scratch(&fd));
    g_autoptr(json_t) about = NULL;
    HttpRequest call = {"GET",          "/profiles",
                        query,          .sink = write_to_descriptor,
                        .context = &fd, .patience_s = VIEW_PATIENCE_S};
    TRY(http_send(mixed->client, &call, &about));
    json_array_extend(json_object_get(report, "warnings"), json_object_get(about, "warnings"));
    json_object_set(report, "source", json_object_get(about, "source"));
    return input_from_fd(g_steal_fd(&fd), ret);
}

static Error *read_mixed(Resolver *self, const char *source, const ReadOptions *options,
                         PartVisitor visit, void *context, json_t *report)
{
    if (!is_remote_source(source))
        return file_resolver()->read(file_resolver(), source, options, visit, context, report);
    g_autoptr(Input) set = NULL;
    TRY(fetch_profiles((MixedResolver *)self, source, options, report, &set));
    for (uint64_t offset = 0; offset < set->size;) {
        g_autoptr(Profile) part = NULL;
        TRY(profile_set_next(set, &offset, &part));
        TRY(visit(part, context));
    }
    return NULL;
}

MixedResolver mixed_resolver(HttpClient *client, const Options *options)
{
    return (MixedResolver){
        {.read = read_mixed, .find_lines = file_resolver()->find_lines}, client, options};
}
