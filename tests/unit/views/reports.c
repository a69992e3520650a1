/* The CLI prints reports that a collector made, perhaps one of another version. */
#include "lib/base/labels.h"
#include "tests/unit/views/parts.h"

static char *print(void (*printer)(FILE *, const json_t *), const json_t *report)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    printer(out, report);
    assert_int_equal(fclose(out), 0);
    return text;
}

static Parts *two_hosts(void)
{
    Parts *parts = parts_new();
    for (int i = 0; i < 2; i++) {
        Profile *part = parts_add(parts, NULL);
        part_add_lines(part, "Main;A;B 3\nMain;C 1");
        profile_thread(part, 7, 8, "web", "worker");
        labels_set(part->origin.labels, "host", i ? "one" : "two");
        labels_set(part->origin.labels, "service", "orders");
        json_object_set_new(part->origin.providers, "Runtime", json_integer(5 + i));
        json_array_append_new(part->origin.processes,
                              json_pack("{si ss}", "pid", 7, "name", "web"));
        part->origin.format = g_strdup(i ? "pprof" : "folded");
        part->origin.quality.events = 5 + i;
    }
    return parts;
}

static void test_info_sums_parts_and_keeps_what_they_share(void **state)
{
    g_autoptr(Parts) parts = two_hosts();
    g_autoptr(json_t) report = run_view("info", parts);
    assert_string_equal(json_get_text(report, "format"), "mixed");
    assert_int_equal(json_get_integer(report, "events"), 11);
    assert_int_equal(json_get_integer(report, "samples"), 8);
    assert_int_equal(json_get_integer(report, "process_count"), 2);
    assert_text(json_to_text(json_object_get(report, "providers")), "{\"Runtime\":11}");
    assert_text(labels_format(json_object_get(report, "labels")), "service=orders");
}

static const char *const commands[] = {"top --by host", "tree --by host --limit 2",    "info",
                                       "diff",          "callers --by host --focus A", "outliers"};

static json_t *report_for(const char *command, const View **ret_view)
{
    g_autoptr(Parts) parts = two_hosts();
    g_autofree char *name = g_strndup(command, strcspn(command, " "));
    *ret_view = view_find(name);
    json_t *report = NULL;
    assert_ok(try_view(command, (*ret_view)->compares ? parts : NULL, parts, &report));
    return report;
}

static void test_stored_captures_state_kind_range_and_number(void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        const View *view;
        g_autoptr(json_t) report = report_for(commands[i], &view);
        json_object_set_new(view->compares ? json_object_get(report, "base") : report, "source",
                            json_pack("{ss ss ss}", "kind", "cpu", "since", "2026-03-15T12:00:00Z",
                                      "until", "2026-03-16T12:00:00Z"));
        g_autofree char *text = print(view->print_text, report);
        assert_contains(text, "2 cpu captures from 2026-03-1");
    }
}

/* Replaces one value, at any depth, by one of another shape. */
static void damage(json_t *value, GRand *random)
{
    static const char *const shapes[] = {"null",           "true",   "-1e300",          "1e300",
                                         "\"\\u001b[2J\"", "[[],1]", "{\"\\u001b\":{}}"};
    const char *shape = shapes[g_rand_int_range(random, 0, G_N_ELEMENTS(shapes))];
    while (json_object_size(value) + json_array_size(value) > 0) {
        size_t index = g_rand_int(random) % (json_object_size(value) + json_array_size(value));
        void *member = json_object_iter(value);
        for (size_t i = 0; member && i < index; i++)
            member = json_object_iter_next(value, member);
        json_t *inner = member ? json_object_iter_value(member) : json_array_get(value, index);
        if (json_object_size(inner) + json_array_size(inner) > 0 && g_rand_int(random) % 8) {
            value = inner;
            continue;
        }
        json_t *other = json_loads(shape, JSON_DECODE_ANY, NULL);
        if (member)
            json_object_iter_set_new(value, member, other);
        else
            json_array_set_new(value, index, other);
        return;
    }
}

static void test_printing_tolerates_any_json(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (size_t round = 0; round < 200; round++) {
        const View *view;
        g_autoptr(json_t) report = report_for(commands[round % G_N_ELEMENTS(commands)], &view);
        for (int i = 0; i < 25; i++) {
            damage(report, random);
            g_autofree char *text = print(view->print_text, report);
            g_autofree char *csv = print(view->print_csv, report);
            assert_null(strchr(text, '\x1b'));
            assert_null(strchr(csv, '\x1b'));
        }
    }
    for (const View *const *view = views; *view; view++) {
        g_autoptr(json_t) empty = json_array();
        g_free(print((*view)->print_text, empty));
    }
}

static void add_pause(Parts *parts, const char *capture, double pause_ms)
{
    Profile *part = parts_add(parts, NULL);
    part_add_lines(part, "Main 1");
    labels_set(part->origin.labels, "capture", capture);
    json_object_set_new(part->origin.figures, "gc-pause-max", json_real(pause_ms));
}

static void test_captures_of_the_base_do_not_water_down_a_figure(void **state)
{
    g_autoptr(Parts) base = parts_new();
    g_autoptr(Parts) test = parts_new();
    add_pause(base, "old", 10);
    add_pause(test, "old", 10);
    add_pause(test, "new", 30);

    g_autoptr(json_t) chosen = NULL;
    assert_ok(try_view("diff --metric gc-pause-max", base, test, &chosen));
    assert_text(describe(chosen, "rows", "base", "test"), "gc-pause-max=10/30");
    g_autofree char *warnings = json_to_text(json_object_get(chosen, "warnings"));
    assert_contains(warnings, "test: left out 1 capture that the base has too");

    g_autoptr(json_t) all = NULL;
    assert_ok(try_view("diff", base, test, &all));
    assert_text(describe(all, "figures", "base", "test"), "gc-pause-max=10/30");
}

static void test_a_merged_hour_counts_as_its_captures(void **state)
{
    g_autoptr(Parts) parts = parts_of("Main 1");
    Origin *origin = &((Profile *)parts->pdata[0])->origin;
    origin->merged = 60;
    origin->duration_ns = 3600 * NS_PER_S;

    g_autofree char *document = written_by_view("report", NULL, parts);
    assert_contains(document, "Duration: 1h, summed over 60 of the captures");
    g_autoptr(json_t) outliers = run_view("outliers", parts);
    g_autofree char *warnings = json_to_text(json_object_get(outliers, "warnings"));
    assert_contains(warnings, "60 captures without the label 'host'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_info_sums_parts_and_keeps_what_they_share),
        cmocka_unit_test(test_stored_captures_state_kind_range_and_number),
        cmocka_unit_test(test_printing_tolerates_any_json),
        cmocka_unit_test(test_captures_of_the_base_do_not_water_down_a_figure),
        cmocka_unit_test(test_a_merged_hour_counts_as_its_captures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
