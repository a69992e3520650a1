/*
 * A flame graph in one file. The HTML and the SVG hold the same page, data and script. The SVG also
 * has a still picture for viewers that run no script, which the script then replaces. The JSON is
 * the data alone, which the console draws.
 */
#include <math.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/views/disjoint.h"
#include "lib/views/document.h"
#include "lib/views/fired.h"
#include "lib/views/flame_graph.h"
#include "lib/views/report.h"

extern const char flame_html[], flame_canvas_js[], flame_js[];

/* The still picture, in pixels. */
enum { WIDTH = 1200, MARGIN = 10, ROW_HEIGHT = 18, CHARACTER_WIDTH = 7, MAX_STILL_ROWS = 200 };

typedef enum { FORMAT_HTML, FORMAT_SVG, FORMAT_JSON } Format;
static const char *const formats[] = {"html", "svg", "json", NULL};
static const char *const media_types[] = {"text/html; charset=utf-8", "image/svg+xml",
                                          "application/json"};

typedef struct {
    const FlameGraph *graph;
    const GArray *lines;
    const char *title, *summary;
    const json_t *warnings;
} Flame;

#define DIFF_LEGEND "Width is the mean of both shares. Orange grew, blue shrank, grey held."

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

static json_t *printable_list(const json_t *texts)
{
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(texts); i++)
        json_array_append_new(list, printable_json(json_string_value(json_array_get(texts, i))));
    return list;
}

static json_t *page_data(const Flame *flame, const char *unit)
{
    json_t *data = flame_graph_json(flame->graph);
    json_object_update_new(
        data, json_pack("{so so so so so}", "title", printable_json(flame->title), "summary",
                        printable_json(flame->summary), "unit", printable_json(unit), "warnings",
                        printable_list(flame->warnings), "names",
                        printable_list(json_object_get(data, "names"))));
    return data;
}

/* Spelled so that it means the same as HTML and as XML. */
static void print_scripts(FILE *out, const json_t *data)
{
    fputs("<script type=\"application/json\" id=\"data\">", out);
    json_dump_callback(data, print_inert, out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_DIGITS);
    /* SVG has no module scripts, so the module goes in without its last statement. */
    int module_size = (int)(strstr(flame_canvas_js, "\nexport {") - flame_canvas_js);
    fprintf(out, "</script>\n<script>//<![CDATA[\n'use strict';\n%.*s\n%s//]]></script>\n",
            module_size, flame_canvas_js, flame_js);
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
    const Frame *frame = &flame->graph->analysis.names->frames[line->name];
    int hue = flame_hue(frame), saturation = hue < 0 ? 0 : 70, lightness = 76;
    if (flame->graph->compares) {
        double heat = flame_heat(flame->graph, line);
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
    if (flame->graph->compares)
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
    int top = ROW_HEIGHT * (2 + json_array_size(flame->warnings) + flame->graph->compares) + MARGIN;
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
    if (!request->base_source) {
        g_autofree char *total = report_summary(report, report);
        g_autofree char *fired = fired_describe(report);
        return g_strjoin("; fired by ", total, fired, NULL);
    }
    g_autofree char *base = report_summary(report, json_object_get(report, "base"));
    g_autofree char *test = report_summary(report, json_object_get(report, "test"));
    return g_strdup_printf("Base: %s. Test: %s.", base, test);
}

static void write_page(const ViewRequest *request, const FlameGraph *graph, Format format,
                       json_t *report)
{
    json_t *warnings = json_object_get(report, "warnings");
    if (graph->left_out > 0)
        json_append_once(
            warnings,
            "only the %u heaviest nodes are drawn and searched, so the innermost frames "
            "of %.1f%% of the total are missing; raise --limit",
            graph->kept_nodes, 100 * graph->left_out);
    g_autofree char *title = title_of(request, report);
    g_autofree char *summary = summary_of(request, report);
    Flame flame = {graph, graph->outline.lines, title, summary, warnings};
    g_autoptr(json_t) data = page_data(&flame, json_get_text(report, "unit"));
    (format == FORMAT_SVG ? print_svg : print_html)(request->out, &flame, data);
}

static void write_json(FILE *out, const FlameGraph *graph, const json_t *report)
{
    g_autoptr(json_t) data = flame_graph_json(graph);
    json_object_update_missing(data, (json_t *)report);
    json_dumpf(data, out, JSON_COMPACT | JSON_DIGITS);
    fputc('\n', out);
}

static Error *choose_format(const ViewRequest *request, int *ret)
{
    g_autofree char *ending = g_ascii_strdown(strrchr(request->out_name ?: "", '.') ?: "", -1);
    if (g_strv_contains((const char *[]){".png", ".jpg", ".jpeg", ".gif", ".pdf", NULL}, ending))
        return error_new(ERROR_MISUSE, "a flame graph is .html or .svg, not %s", ending);
    *ret = g_str_equal(ending, ".svg")    ? FORMAT_SVG
           : g_str_equal(ending, ".json") ? FORMAT_JSON
                                          : FORMAT_HTML;
    return options_choice(request->options, "format", formats, ret);
}

static Error *run(const ViewRequest *request, json_t *report)
{
    int format = FORMAT_HTML;
    TRY(choose_format(request, &format));
    if (format != FORMAT_JSON && options_has(request->options, "search"))
        return error_new(ERROR_MISUSE, "--search needs --format json; the page has its own search");
    g_auto(Disjoint) disjoint;
    disjoint_init(&disjoint, request);
    g_auto(FlameGraph) graph = {0};
    TRY(flame_graph_build(&graph, &disjoint.request, report));
    if (format == FORMAT_JSON)
        write_json(request->out, &graph, report);
    else
        write_page(request, &graph, format, report);

    json_object_set_new(report, "format", json_string(formats[format]));
    json_object_set_new(report, "media_type", json_string(media_types[format]));
    json_object_set_new(report, "extension", json_sprintf(".%s", formats[format]));
    return NULL;
}

static const OptionSpec flame_options[] = {
    {"format", "FORMAT", "html, svg or json; by default the output's extension, else html"},
    {"focus", "NAME", "merge all calls of this method; with --invert, show its callers"},
    {"limit", "N", "keep the N heaviest nodes; 0 for all (default 500000)"},
    {"path", "KEYS", "spend the limit below this node, as a link of the console spells it"},
    {"search", "PATTERN", "with json, also give the cost of the stacks that match"},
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
