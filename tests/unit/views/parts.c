#include "tests/unit/views/parts.h"

static void free_part(void *part)
{
    profile_free(part);
}

Parts *parts_new(void)
{
    return g_ptr_array_new_with_free_func(free_part);
}

Parts *parts_of(const char *lines)
{
    Parts *parts = parts_new();
    part_add_lines(parts_add(parts, NULL), lines);
    return parts;
}

Profile *parts_add(Parts *parts, FrameTable *frames)
{
    Profile *part = profile_new(frames, &(ReadOptions){.threads = true, .when = true});
    g_ptr_array_add(parts, part);
    return part;
}

StackId part_stack(Profile *part, const char *frames)
{
    StackId stack = 0;
    while (*frames) {
        size_t length = strchrnul(frames, ';') - frames;
        stack = profile_stack(part, stack,
                              frames_intern_name(part->frames, frames, length, FRAME_OTHER));
        frames += length + (frames[length] == ';');
    }
    return stack;
}

void part_add_lines(Profile *part, const char *lines)
{
    g_auto(GStrv) each = g_strsplit(lines, "\n", -1);
    for (char **line = each; *line && **line; line++) {
        char *space = strrchr(*line, ' ');
        *space = '\0';
        double count = g_ascii_strtod(space + 1, NULL), values[] = {count, count};
        profile_add(part, &(Sample){part_stack(part, *line), .time_ns = NO_TIME, .values = values});
    }
}

typedef struct {
    Resolver resolver;
    Parts *base, *test;
} MemoryResolver;

static Error *read_parts(Resolver *self, const char *source, const ReadOptions *options,
                         PartVisitor visit, void *context, json_t *report)
{
    const MemoryResolver *memory = (const MemoryResolver *)self;
    const Parts *parts = strcmp(source, "base") == 0 ? memory->base : memory->test;
    for (unsigned i = 0; i < parts->len; i++)
        TRY(visit(parts->pdata[i], context));
    return NULL;
}

static Error *run_command(const char *command, Parts *base, Parts *parts, FILE *out, json_t **ret)
{
    g_auto(GStrv) words = NULL;
    assert_true(g_shell_parse_argv(command, NULL, &words, NULL));
    const View *view = view_find(words[0]);
    g_autoptr(Options) options = options_new();
    TRY(options_add_words(options, view->options, words + 1));
    MemoryResolver memory = {{read_parts}, base, parts};
    ViewRequest request = {"test", base ? "base" : NULL, options, &memory.resolver, out};
    return view_run(view, &request, ret);
}

Error *try_view(const char *command, Parts *base, Parts *parts, json_t **ret)
{
    return run_command(command, base, parts, NULL, ret);
}

char *written_by_view(const char *command, Parts *base, Parts *parts)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    g_autoptr(json_t) report = NULL;
    assert_ok(run_command(command, base, parts, out, &report));
    assert_int_equal(fclose(out), 0);
    return text;
}

json_t *run_view(const char *command, Parts *parts)
{
    json_t *report = NULL;
    assert_ok(try_view(command, NULL, parts, &report));
    return report;
}

char *describe(const json_t *report, const char *member, const char *key, const char *other_key)
{
    GString *text = g_string_new(NULL);
    const json_t *rows = json_object_get(report, member);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        g_string_append_printf(text, "%s%s=%g", i ? " " : "", json_get_text(row, "name"),
                               json_get_number(row, key));
        if (other_key)
            g_string_append_printf(text, "/%g", json_get_number(row, other_key));
    }
    return g_string_free(text, false);
}

char *top_of(Parts *parts, const char *options)
{
    g_autofree char *command = g_strconcat("top --sort name --limit 0 ", options, NULL);
    g_autoptr(json_t) report = run_view(command, parts);
    return describe(report, "rows", "exclusive", "inclusive");
}

json_t *row_named(const json_t *report, const char *name)
{
    const json_t *rows = json_object_get(report, "rows");
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (g_strcmp0(json_get_text(json_array_get(rows, i), "name"), name) == 0)
            return json_array_get(rows, i);
    fail_msg("no row is named %s", name);
    return NULL;
}
