#include "tests/unit/views/simulation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/labels.h"
#include "lib/views/view.h"

enum { HOSTS = 16, CAPTURES = 10, SAMPLES = 3000, METHODS = 300, HANDLERS = 12 };
enum { CHANGED = 7 }; /* the rank whose share is nearest to 2% */
#define CHANGED_NAME "app!Method7"
#define NEW_NAME "app!Renamed"

typedef struct {
    Resolver resolver;
    Scenario scenario;
    GRand *random;
    FrameTable *frames;
} Simulation;

static double noise(GRand *random, double spread)
{
    double radius = sqrt(-2 * log(1 - g_rand_double(random)));
    return exp(spread * radius * cos(2 * G_PI * g_rand_double(random)));
}

static void fill_shares(double shares[METHODS], double changed_share)
{
    double others = 0;
    for (int i = 0; i < METHODS; i++)
        others += i == CHANGED ? 0 : 1.0 / (i + 1);
    for (int i = 0; i < METHODS; i++)
        shares[i] = i == CHANGED ? changed_share : (1 - changed_share) / (i + 1) / others;
}

static void draw_samples(GRand *random, const double host[METHODS], int samples,
                         double counts[METHODS])
{
    double ends[METHODS], sum = 0;
    for (int i = 0; i < METHODS; i++)
        ends[i] = sum += host[i] * noise(random, 0.10);
    while (samples-- > 0) {
        double point = sum * g_rand_int(random) / 0x1p32;
        int low = 0;
        for (int step = 256; step > 0; step /= 2)
            low += low + step < METHODS && ends[low + step - 1] <= point ? step : 0;
        counts[low]++;
    }
}

static FrameId frame_of(const Simulation *simulation, const char *prefix, int number)
{
    char name[32];
    g_snprintf(name, sizeof(name), "%s%d", prefix, number);
    return frames_intern(simulation->frames, "app", name, FRAME_MANAGED);
}

static Profile *new_capture(const Simulation *simulation, const FrameId methods[METHODS],
                            const double counts[METHODS])
{
    Profile *part = profile_new(simulation->frames, NULL);
    profile_add_metric(part, METRIC_TIME, UNIT_NANOSECONDS);
    StackId root = profile_stack(part, 0, frame_of(simulation, "Main", 0)), handlers[HANDLERS];
    for (int i = 0; i < HANDLERS; i++)
        handlers[i] = profile_stack(part, root, frame_of(simulation, "Handler", i));
    for (int i = 0; i < METHODS; i++) {
        double values[] = {counts[i], counts[i] * 10 * NS_PER_MS};
        if (counts[i] > 0)
            profile_add(part, &(Sample){profile_stack(part, handlers[i % HANDLERS], methods[i]),
                                        .time_ns = NO_TIME, .values = values});
    }
    return part;
}

static Error *read_fleet(Resolver *self, const char *source, const ReadOptions *options,
                         PartVisitor visit, void *context, json_t *report)
{
    const Simulation *simulation = (const Simulation *)self;
    Scenario scenario = strcmp(source, "test") == 0 ? simulation->scenario : SCENARIO_UNCHANGED;
    double shares[METHODS];
    fill_shares(shares, scenario == SCENARIO_GROWTH ? 0.025 : 0.020);
    FrameId methods[METHODS];
    for (int i = 0; i < METHODS; i++)
        methods[i] = frame_of(simulation, "Method", i);
    if (scenario == SCENARIO_RENAME)
        methods[CHANGED] =
            frames_intern_name(simulation->frames, NEW_NAME, strlen(NEW_NAME), FRAME_MANAGED);

    for (int number = 0; number < (scenario == SCENARIO_CANARY ? 1 : HOSTS); number++) {
        double host[METHODS];
        for (int i = 0; i < METHODS; i++)
            host[i] = shares[i] * noise(simulation->random, 0.05);
        g_autofree char *name = g_strdup_printf("host-%d", number);
        for (int capture = 0; capture < CAPTURES; capture++) {
            double counts[METHODS] = {0};
            draw_samples(simulation->random, host, SAMPLES * (scenario == SCENARIO_TRAFFIC ? 2 : 1),
                         counts);
            g_autoptr(Profile) part = new_capture(simulation, methods, counts);
            labels_set(part->origin.labels, "host", name);
            TRY(visit(part, context));
        }
    }
    return NULL;
}

static bool has_verdict(const json_t *report, const char *name, const char *verdict)
{
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(report, "rows"), index, row)
        if (strcmp(json_get_text(row, "name"), name) == 0)
            return strcmp(json_get_text(row, "verdict"), verdict) == 0;
    return false;
}

static json_t *run_trial(Scenario scenario, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed * SCENARIO_COUNT + scenario);
    g_autoptr(FrameTable) frames = frames_new();
    Simulation simulation = {{read_fleet}, scenario, random, frames};
    const View *diff = view_find("diff");
    g_autoptr(Options) options = options_new();
    json_t *report = NULL;
    ViewRequest request = {"test", "base", options, &simulation.resolver};
    if (error_report(options_add(options, diff->options, "gate", NULL)
                         ?: view_run(diff, &request, &report)))
        abort();
    return report;
}

Outcomes simulate(Scenario scenario, unsigned trials)
{
    Outcomes outcomes = {0};
    for (unsigned seed = 1; seed <= trials; seed++) {
        g_autoptr(json_t) report = run_trial(scenario, seed);
        bool named = has_verdict(report, CHANGED_NAME, "regressed");
        outcomes.failed += strcmp(json_get_text(report, "gate"), "passed") != 0;
        outcomes.named += named;
        outcomes.alone += named && json_get_integer(report, "regressions") == 1;
        outcomes.moved +=
            has_verdict(report, CHANGED_NAME, "moved") && has_verdict(report, NEW_NAME, "moved");
    }
    return outcomes;
}
