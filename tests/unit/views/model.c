/* Seeded random sources, checked against a model that walks every sample as a string of letters. */
#include "lib/base/labels.h"
#include "tests/unit/views/parts.h"

enum { ROUNDS = 150, PART_COUNT = 4, SAMPLE_COUNT = 40, MAX_DEPTH = 7, LETTERS = 6 };

typedef struct {
    char frames[MAX_DEPTH + 1];
    int part, weight;
} ModelSample;

typedef struct {
    ModelSample samples[SAMPLE_COUNT];
    char renamed, folded, excluded, included; /* the first becomes 'a'; 'z' matches nothing */
    int fold_percent;
} Model;

static char random_letter(GRand *random, bool or_none)
{
    return or_none && g_rand_boolean(random) ? 'z' : 'a' + g_rand_int_range(random, 0, LETTERS);
}

static Model random_model(GRand *random)
{
    Model model = {0};
    for (ModelSample *sample = model.samples; sample < model.samples + SAMPLE_COUNT; sample++) {
        for (int depth = g_rand_int_range(random, 1, MAX_DEPTH + 1); depth-- > 0;)
            sample->frames[depth] = random_letter(random, false);
        sample->part = g_rand_int_range(random, 0, PART_COUNT);
        sample->weight = g_rand_int_range(random, 1, 5);
    }
    model.renamed = random_letter(random, true);
    model.folded = random_letter(random, true);
    model.excluded = random_letter(random, true);
    model.included = random_letter(random, true);
    model.fold_percent = g_rand_boolean(random) ? g_rand_int_range(random, 20, 60) : 0;
    return model;
}

static Parts *parts_from(const Model *model, bool share_frames)
{
    g_autoptr(FrameTable) frames = frames_new();
    Parts *parts = parts_new();
    for (int i = 0; i < PART_COUNT; i++)
        labels_set(parts_add(parts, share_frames ? frames : NULL)->origin.labels, "host",
                   i % 2 ? "odd" : "even");
    for (const ModelSample *sample = model->samples; sample < model->samples + SAMPLE_COUNT;
         sample++) {
        Profile *part = parts->pdata[sample->part];
        StackId stack = 0;
        /* Appended without a lookup, so that one stack has several nodes. */
        for (const char *at = sample->frames; *at; at++)
            stack = profile_append_stack(part, stack,
                                         frames_intern_name(part->frames, at, 1, FRAME_OTHER));
        profile_add(part,
                    &(Sample){stack, .time_ns = NO_TIME, .values = &(double){sample->weight}});
    }
    return parts;
}

static json_t *run_with(const Model *model, const char *view, Parts *parts)
{
    g_autofree char *command = g_strdup_printf(
        "%s --by host --group '%c->a' --fold %c --exclude %c --include '%c' --fold-percent %d",
        view, model->renamed, model->folded, model->excluded,
        model->included == 'z' ? '*' : model->included, model->fold_percent);
    json_t *report = NULL;
    g_autoptr(Error) error = try_view(command, NULL, parts, &report);
    assert_true(!error || error->code == ERROR_NOT_FOUND);
    return report ?: json_object();
}

static void filter_sample(const Model *model, ModelSample *sample)
{
    char kept[MAX_DEPTH + 1] = "";
    size_t depth = 0;
    for (const char *at = sample->frames; *at; at++) {
        char frame = *at == model->renamed ? 'a' : *at;
        if (frame == model->excluded)
            sample->weight = 0;
        if (depth == 0 || (frame != model->folded && frame != kept[depth - 1]))
            kept[depth++] = frame;
    }
    if (model->included != 'z' && !strchr(kept, model->included))
        sample->weight = 0;
    memcpy(sample->frames, kept, sizeof(kept));
}

/* The weight of the samples that match a glob, on hosts of one parity or, with -1, on all. */
static int weigh(const Model *model, int parity, const char *format, const char *frames)
{
    g_autoptr(GString) glob = g_string_new(format);
    g_string_replace(glob, "_", frames, 0);
    int weight = 0;
    for (const ModelSample *sample = model->samples; sample < model->samples + SAMPLE_COUNT;
         sample++)
        if (g_pattern_match_simple(glob->str, sample->frames) &&
            (parity < 0 || sample->part % 2 == parity))
            weight += sample->weight;
    return weight;
}

static Model filtered(Model model)
{
    for (int i = 0; i < SAMPLE_COUNT; i++)
        filter_sample(&model, &model.samples[i]);
    Model pruned = model;
    double threshold = model.fold_percent * weigh(&model, -1, "*", "") / 100.0;
    for (int i = 0; i < SAMPLE_COUNT; i++) {
        char path[MAX_DEPTH + 1] = "", *frames = pruned.samples[i].frames;
        for (int depth = 0; (path[depth] = frames[depth]); depth++)
            if (weigh(&model, -1, "_*", path) < threshold &&
                weigh(&model, -1, "*_*", path + depth) < threshold)
                frames[depth] = frames[depth + 1] = '\0';
    }
    return pruned;
}

static void check_row(const Model *model, const json_t *row, const char *format, const char *frames)
{
    assert_int_equal(json_get_number(row, "inclusive"), weigh(model, -1, format, frames));
    assert_int_equal(json_get_number(json_object_get(row, "by"), "odd"),
                     weigh(model, 1, format, frames));
}

static void check_top(const Model *model, const json_t *report)
{
    const json_t *rows = json_object_get(report, "rows");
    double sum = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = json_get_text(row, "name");
        bool root = strcmp(name, "ROOT") == 0;
        check_row(model, row, root ? "*" : "*_*", name);
        assert_int_equal(json_get_number(row, "exclusive"),
                         weigh(model, -1, root ? "" : "*_", name));
        assert_true(json_get_number(row, "inclusive") > 0);
        sum += json_get_number(row, "exclusive");
    }
    assert_int_equal(sum, weigh(model, -1, "*", ""));
    assert_int_equal(sum, json_get_number(report, "total"));
}

static void check_tree(const Model *model, const json_t *report)
{
    const json_t *rows = json_object_get(report, "rows");
    bool inverted = json_get_flag(report, "inverted");
    char path[MAX_DEPTH + 1] = "";
    int ended = weigh(model, -1, "", "");
    for (size_t i = 1; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        int depth = json_get_integer(row, "depth");
        path[depth - 1] = json_get_text(row, "name")[0];
        g_autofree char *frames = g_strndup(path, depth);
        check_row(model, row, inverted ? "*_" : "_*", inverted ? g_strreverse(frames) : frames);
        ended += weigh(model, -1, "_", frames);
    }
    assert_int_equal(ended + json_get_number(report, "left_out"), weigh(model, -1, "*", ""));
}

/* What the frames at `offset` from each 'a' get, where they are `neighbour`. */
static double shares(const Model *model, int offset, char neighbour)
{
    double sum = 0;
    for (const ModelSample *sample = model->samples; sample < model->samples + SAMPLE_COUNT;
         sample++) {
        g_autofree char *frames = g_strconcat("R", sample->frames, NULL);
        double occurrences = 0, beside = 0;
        for (const char *at = frames; (at = strchr(at, 'a')); at++) {
            occurrences++;
            beside += at[offset] == neighbour;
        }
        sum += occurrences > 0 ? sample->weight * beside / occurrences : 0;
    }
    return sum;
}

static void check_callers(const Model *model, const json_t *report)
{
    assert_int_equal(json_get_number(report, "inclusive"), weigh(model, -1, "*a*", ""));
    assert_float_equal(json_get_number(report, "exclusive"), shares(model, 1, '\0'), 1e-4);
    for (int offset = -1; offset <= 1; offset += 2) {
        const json_t *rows = json_object_get(report, offset < 0 ? "callers" : "callees");
        double sum = offset < 0 ? 0 : json_get_number(report, "exclusive");
        for (size_t i = 0; i < json_array_size(rows); i++) {
            const json_t *row = json_array_get(rows, i);
            sum += json_get_number(row, "value");
            assert_float_equal(json_get_number(row, "value"),
                               shares(model, offset, json_get_text(row, "name")[0]), 1e-4);
        }
        assert_float_equal(sum, json_get_number(report, "inclusive"), 1e-4);
    }
}

static const struct {
    const char *command;
    void (*check)(const Model *model, const json_t *report);
} checks[] = {
    {"top", check_top},
    {"tree --limit 0", check_tree},
    {"tree --limit 9", check_tree},
    {"tree --invert --limit 0", check_tree},
    {"tree --invert --limit 9", check_tree},
    {"callers --focus a", check_callers},
};

static void test_views_agree_with_the_model(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        Model model = random_model(random), expected = filtered(model);
        g_autoptr(Parts) parts = parts_from(&model, round % 2);
        for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
            g_autoptr(json_t) report = run_with(&model, checks[i].command, parts);
            checks[i].check(&expected, report);
        }
    }
}

static char *text_of(const Model *model, const char *command, Parts *parts)
{
    g_autoptr(json_t) report = run_with(model, command, parts);
    return json_to_text(report);
}

static void test_the_order_of_parts_does_not_matter(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < ROUNDS; round++) {
        Model model = random_model(random);
        g_autoptr(Parts) parts = parts_from(&model, false);
        g_autoptr(Parts) shuffled = parts_from(&model, true);
        for (int i = PART_COUNT; i > 1; i--)
            g_ptr_array_add(shuffled,
                            g_ptr_array_steal_index(shuffled, g_rand_int_range(random, 0, i)));
        for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
            g_autofree char *expected = text_of(&model, checks[i].command, parts);
            assert_text(text_of(&model, checks[i].command, shuffled), expected);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_views_agree_with_the_model),
        cmocka_unit_test(test_the_order_of_parts_does_not_matter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
