/*
 * A flame graph in one file. The HTML and the SVG hold the same page, data and script. The SVG also
 * has a still picture for viewers that run no script, which the script then replaces.
 */
#include <math.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/profile/outline.h"
#include "lib/views/analysis.h"
#include "lib/views/document.h"
#include "lib/views/report.h"

extern const char flame_html[], flame_js[];

enum { DEFAULT_NODES = 500000 };

/* The still picture, in pixels. */
enum { WIDTH = 1200, MARGIN = 10, ROW_HEIGHT = 18, CHARACTER_WIDTH = 7, MAX_STILL_ROWS = 200 };

typedef struct {
    const Analysis *analysis;
    const GArray *lines;
    const char *title, *summary;
    const json_t *warnings;
    const Breakdown *halves; /* with a baseline: half of each side's percentage, by line key */
} Flame;

#define DIFF_LEGEND "Width is the mean of both shares. Orange grew, blue shrank, grey held."

/* A change of this many points of share has the full colour. */
#define FULL_COLOUR_POINTS 5.0

static double percent_of(const Flame *flame, const OutlineLine *line, SliceId side)
{
    for (const BreakdownCell *cell = NULL; (cell = breakdown_next(flame->halves, line->key, cell));)
        if (cell->slice == side)
            return 2 * cell->value;
    return 0;
}

/* From -1 to 1. By points and not by ratio, so that tiny frames stay quiet. */
static double heat_of(const Flame *flame, const OutlineLine *line)
{
    double points = percent_of(flame, line, SLICE_TEST) - percent_of(flame, line, SLICE_BASE);
    return copysign(round(100 * sqrt(fmin(fabs(points) / FULL_COLOUR_POINTS, 1))) / 100, points);
}

static json_t *width_of(const Flame *flame, double cost)
{
    return flame->halves ? json_amount(cost) : analysis_amount(flame->analysis, cost);
}

/* Stable for a namespace: warm for the user's code, cool for the framework's, -1 (grey) for none.
 */
static int hue_of(const Frame *frame)
{
    if (frame->kind == FRAME_MARKER || !*frame->name || frame_is_unnamed(frame))
        return -1;
    g_autoptr(GString) group = g_string_new(NULL);
    bool grouped = preset_group_name(GROUP_BY_NAMESPACE, frame, group);
    unsigned hash = g_str_hash(grouped ? group->str : frame->name) * 2654435761U >> 16;
    if (frame->kind == FRAME_KERNEL)
        return 275;
    return preset_is_framework(frame, "") ? 165 + hash % 60 : 8 + hash % 48;
}

static json_t *printable_json(const char *text)
{
    g_autofree char *printable = text_printable(text);
    return json_text(printable);
}

/* Outside strings JSON has none of these characters, and inside them an escape means the same. */
static int print_inert(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<' || text[i] == '>' || text[i] == '&')
            fprintf(out, "\\u%04x", text[i]);
        else
            fputc(text[i], out);
    }
    return 0;
}

static json_t *changes_of(const Flame *flame)
{
    json_t *changes = json_array();
    for (unsigned i = 0; i < flame->lines->len; i++) {
        const OutlineLine *line = &g_array_index(flame->lines, OutlineLine, i);
        json_array_append_new(changes, json_amount(percent_of(flame, line, SLICE_BASE)));
        json_array_append_new(changes, json_amount(percent_of(flame, line, SLICE_TEST)));
        json_array_append_new(changes, json_amount(heat_of(flame, line)));
    }
    return changes;
}

static json_t *graph_data(const Flame *flame, const char *unit)
{
    const FrameTable *table = flame->analysis->names;
    json_t *names = json_array(), *hues = json_array(), *nodes = json_array();
    g_autofree uint32_t *places = g_new0(uint32_t, table->count); /* in `names`, plus one */
    for (unsigned i = 0; i < flame->lines->len; i++) {
        const OutlineLine *line = &g_array_index(flame->lines, OutlineLine, i);
        if (!places[line->name]) {
            json_array_append_new(names, printable_json(tree_name(table, line->name)));
            json_array_append_new(hues, json_integer(hue_of(&table->frames[line->name])));
            places[line->name] = json_array_size(names);
        }
        json_array_append_new(nodes, json_integer(places[line->name] - 1));
        json_array_append_new(nodes, json_integer(line->depth));
        json_array_append_new(nodes, width_of(flame, line->inclusive));
        json_array_append_new(nodes, width_of(flame, line->exclusive));
    }
    json_t *warnings = json_array();
    for (size_t i = 0; i < json_array_size(flame->warnings); i++)
        json_array_append_new(
            warnings, printable_json(json_string_value(json_array_get(flame->warnings, i))));
    return json_pack("{so so so so so so so so*}", "title", printable_json(flame->title), "summary",
                     printable_json(flame->summary), "unit", printable_json(unit), "warnings",
                     warnings, "names", names, "hues", hues, "nodes", nodes, "changes",
                     flame->halves ? changes_of(flame) : NULL);
}

/* Spelled so that it means the same as HTML and as XML. */
static void print_scripts(FILE *out, const json_t *data)
{
    fputs("<script type=\"application/json\" id=\"data\">", out);
    json_dump_callback(data, print_inert, out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_DIGITS);
    fprintf(out, "</script>\n<script>//<![CDATA[\n%s//]]></script>\n", flame_js);
}

static void print_html(FILE *out, const Flame *flame, const json_t *data)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n<title>",
          out);
    print_markup(out, flame->title);
    fprintf(out, "</title>\n%s", flame_html);
    print_scripts(out, data);
    fputs("</html>\n", out);
}

static void print_box(FILE *out, const Flame *flame, const OutlineLine *line, double x, int y,
                      double width)
{
    const Frame *frame = &flame->analysis->names->frames[line->name];
    int hue = hue_of(frame), saturation = hue < 0 ? 0 : 70, lightness = 76;
    if (flame->halves) {
        double heat = heat_of(flame, line);
        hue = heat > 0 ? 28 : 212;
        saturation = (int)(95 * fabs(heat));
        lightness = 87 - (int)(22 * fabs(heat));
    }
    fprintf(out,
            "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"hsl(%d,%d%%,%d%%)\"/>",
            x, y, width - 0.5, ROW_HEIGHT - 1, MAX(hue, 0), saturation, lightness);

    long room = (long)(width - 6) / CHARACTER_WIDTH;
    const char *name = line->name ? frame->function : ROOT_NAME;
    long length = g_utf8_strlen(name, -1);
    if (room >= MIN(length, 4)) {
        g_autofree char *shown = g_utf8_substring(name, 0, length > room ? room - 1 : length);
        fprintf(out, "<text x=\"%.1f\" y=\"%d\">", x + 3, y + ROW_HEIGHT - 5);
        print_markup(out, shown);
        fputs(length > room ? "…</text>" : "</text>", out);
    }
    fputc('\n', out);
}

static double still_width(const Flame *flame, const OutlineLine *line)
{
    double total = g_array_index(flame->lines, OutlineLine, 0).inclusive;
    return total > 0 && line->depth < MAX_STILL_ROWS
               ? (WIDTH - 2 * MARGIN) * line->inclusive / total
               : 0;
}

static void print_caption(FILE *out, int row, const char *label, const char *text)
{
    fprintf(out, "<text x=\"%d\" y=\"%d\">%s", MARGIN, ROW_HEIGHT * (row + 1), label);
    print_markup(out, text);
    fputs("</text>\n", out);
}

static void print_still(FILE *out, const Flame *flame, int top)
{
    fputs("<g id=\"still\" font-family=\"monospace\" font-size=\"11.5\">\n"
          "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n",
          out);
    print_caption(out, 0, "", flame->title);
    print_caption(out, 1, "", flame->summary);
    for (size_t i = 0; i < json_array_size(flame->warnings); i++)
        print_caption(out, 2 + i,
                      "warning: ", json_string_value(json_array_get(flame->warnings, i)));
    if (flame->halves)
        print_caption(out, 2 + json_array_size(flame->warnings), "", DIFF_LEGEND);

    double next_x[MAX_STILL_ROWS + 1] = {MARGIN};
    for (unsigned i = 0; i < flame->lines->len; i++) {
        const OutlineLine *line = &g_array_index(flame->lines, OutlineLine, i);
        if (line->depth >= MAX_STILL_ROWS)
            continue;
        double x = next_x[line->depth + 1] = next_x[line->depth], width = still_width(flame, line);
        next_x[line->depth] += width;
        if (width >= 1)
            print_box(out, flame, line, x, top + ROW_HEIGHT * line->depth, width);
    }
    fputs("</g>\n", out);
}

static void print_svg(FILE *out, const Flame *flame, const json_t *data)
{
    uint32_t depth = 0;
    for (unsigned i = 0; i < flame->lines->len; i++) {
        const OutlineLine *line = &g_array_index(flame->lines, OutlineLine, i);
        depth = still_width(flame, line) >= 1 ? MAX(depth, line->depth) : depth;
    }
    int top =
        ROW_HEIGHT * (2 + json_array_size(flame->warnings) + (flame->halves != NULL)) + MARGIN;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\">\n",
            WIDTH, top + ROW_HEIGHT * (depth + 1) + MARGIN);
    print_still(out, flame, top);
    fprintf(out,
            "<foreignObject id=\"live\" width=\"100%%\" height=\"100%%\" display=\"none\">\n"
            "%s</foreignObject>\n",
            flame_html);
    print_scripts(out, data);
    fputs("</svg>\n", out);
}

static Error *negative_weights(void)
{
    return error_hint(error_new(ERROR_CONFLICT, "a flame graph cannot show negative weights"),
                      "`tree` and `top` can");
}

/* Each side gets half of a width of 100, so that new and vanished frames both have room. */
static Error *scale_sides(const Analysis *analysis, const CallTree *tree, Profile *merged)
{
    if (analysis->base.total == 0 || analysis->test.total == 0)
        return error_new(ERROR_CONFLICT, "the %s has no samples, so there are no shares to compare",
                         analysis->base.total == 0 ? "baseline" : "source");
    for (uint32_t row = 0; row < merged->row_count; row++) {
        double *value = &merged->values[(size_t)row * merged->metric_count + tree->metric];
        bool is_base = tree_row_slice(tree, row) == SLICE_BASE;
        if (is_base ? *value > 0 : *value < 0)
            return negative_weights();
        *value = 50 * fabs(*value) / (is_base ? analysis->base.total : analysis->test.total);
    }
    return NULL;
}

static Error *check_lines(const GArray *lines, json_t *report)
{
    double left_out = 0;
    for (unsigned i = 0; i < lines->len; i++) {
        const OutlineLine *line = &g_array_index(lines, OutlineLine, i);
        if (line->exclusive < 0 || line->left_out < 0)
            return negative_weights();
        left_out += line->left_out;
    }
    if (left_out > 0)
        json_append_once(
            json_object_get(report, "warnings"),
            "only the %u heaviest nodes are drawn and searched, so the innermost frames "
            "of %.1f%% of the total are missing; raise --limit",
            lines->len - 1, 100 * left_out / g_array_index(lines, OutlineLine, 0).inclusive);
    return NULL;
}

/* The file gets passed around, so it names no directory of its maker's. */
static char *name_of(const char *source, const json_t *reading)
{
    return json_object_get(reading, "source") ? g_strdup(source) : g_path_get_basename(source);
}

static char *title_of(const ViewRequest *request, const json_t *report)
{
    if (!request->base_source)
        return name_of(request->source, report);
    g_autofree char *base = name_of(request->base_source, json_object_get(report, "base"));
    g_autofree char *test = name_of(request->source, json_object_get(report, "test"));
    return g_strdup_printf("%s against %s", test, base);
}

static char *summary_of(const ViewRequest *request, const json_t *report)
{
    if (!request->base_source)
        return report_summary(report, report);
    g_autofree char *base = report_summary(report, json_object_get(report, "base"));
    g_autofree char *test = report_summary(report, json_object_get(report, "test"));
    return g_strdup_printf("Base: %s. Test: %s.", base, test);
}

static void write_flame(const ViewRequest *request, const Analysis *analysis,
                        const Outline *outline, bool svg, json_t *report)
{
    g_autofree char *title = title_of(request, report);
    g_autofree char *summary = summary_of(request, report);
    Flame flame = {analysis,
                   outline->lines,
                   title,
                   summary,
                   json_object_get(report, "warnings"),
                   request->base_source ? &outline->by_slice : NULL};
    g_autoptr(json_t) data = graph_data(&flame, json_get_text(report, "unit"));
    (svg ? print_svg : print_html)(request->out, &flame, data);

    json_object_set_new(report, "format", json_string(svg ? "svg" : "html"));
    json_object_set_new(report, "media_type",
                        json_string(svg ? "image/svg+xml" : "text/html; charset=utf-8"));
    json_object_set_new(report, "extension", json_string(svg ? ".svg" : ".html"));
}

static Error *run(const ViewRequest *request, json_t *report)
{
    static const char *const formats[] = {"html", "svg", NULL};
    g_auto(Analysis) analysis = {0};
    OutlineOptions options = {.limit = DEFAULT_NODES};
    g_autofree char *ending = g_ascii_strdown(strrchr(request->out_name ?: "", '.') ?: "", -1);
    if (g_strv_contains((const char *[]){".png", ".jpg", ".jpeg", ".gif", ".pdf", NULL}, ending))
        return error_new(ERROR_MISUSE, "a flame graph is .html or .svg, not %s", ending);
    int svg = strcmp(ending, ".svg") == 0;
    TRY(analysis_init(&analysis, request));
    TRY(analysis_outline_options(request->options, &options));
    TRY(options_choice(request->options, "format", formats, &svg));

    if (request->base_source && options_has(request->options, "by"))
        return error_new(ERROR_MISUSE, "--by and --baseline exclude each other");

    g_auto(Merge) merge = {.slice_roots = request->base_source ? NULL : analysis.slices};
    g_auto(Outline) outline = {0};
    TRY(analysis_merge(&analysis, &merge, report));
    CallTree tree = merge_tree(&merge);
    if (request->base_source)
        TRY(scale_sides(&analysis, &tree, merge.profile));
    TRY(outline_build(&tree, options, &outline));
    TRY(check_lines(outline.lines, report));
    write_flame(request, &analysis, &outline, svg, report);
    return NULL;
}

static const OptionSpec flame_options[] = {
    {"format", "FORMAT", "html or svg; by default the output's extension, else html"},
    {"limit", "N", "Keep the N heaviest nodes; 0 for all (default 500000)"},
    {0},
};

const View flame_view = {
    .name = "flame",
    .summary = "Write a flame graph with zoom and search",
    .details = "The file stands alone: it loads nothing, so it can be mailed or put in a ticket.\n"
               "With --baseline, colours show which shares grew and which shrank.\n",
    .examples = "fleetprof flame trace.nettrace -o flame.html\n"
                "fleetprof flame service=orders --by version -o orders.svg\n"
                "fleetprof flame after/ --baseline before/ -o change.html\n",
    .options =
        OPTION_GROUPS(flame_options, baseline_options, outline_options, by_options, stack_options),
    .writes_file = true,
    .run = run,
    .print_text = report_print_written,
};
