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

static json_t *run_view(const char *name, Resolver *resolver)
{
    const View *view = view_find(name);
    g_autoptr(Options) options = options_new();
    json_t *report = NULL;
    ViewRequest request = {"test", view->compares ? "base" : NULL, options, resolver};
    if (error_report((view->compares ? options_add(options, view->options, "gate", NULL) : NULL)
                         ?: view_run(view, &request, &report)))
        abort();
    return report;
}

static json_t *run_trial(Scenario scenario, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed * SCENARIO_COUNT + scenario);
    g_autoptr(FrameTable) frames = frames_new();
    Simulation simulation = {{read_fleet}, scenario, random, frames};
    return run_view("diff", &simulation.resolver);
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

/* Captures that are drawn once and read many times. The newest of a side is its last. */
typedef struct {
    Resolver resolver;
    Simulation simulation;
    FrameId methods[METHODS];
    double hosts[HOSTS][METHODS];
    GPtrArray *base, *test;
} Fleet;

static Error *read_kept(Resolver *self, const char *source, const ReadOptions *options,
                        PartVisitor visit, void *context, json_t *report)
{
    const Fleet *fleet = (const Fleet *)self;
    const GPtrArray *parts = strcmp(source, "test") == 0 ? fleet->test : fleet->base;
    for (unsigned i = 0; i < parts->len; i++)
        TRY(visit(parts->pdata[i], context));
    return NULL;
}

static void restart_hosts(Fleet *fleet)
{
    double shares[METHODS];
    fill_shares(shares, 0.020);
    for (int host = 0; host < HOSTS; host++)
        for (int i = 0; i < METHODS; i++)
            fleet->hosts[host][i] = shares[i] * noise(fleet->simulation.random, 0.05);
}

static void free_part(void *part)
{
    profile_free(part);
}

static void fleet_init(Fleet *fleet, unsigned seed)
{
    *fleet = (Fleet){{read_kept},
                     {.random = g_rand_new_with_seed(seed), .frames = frames_new()},
                     .base = g_ptr_array_new_with_free_func(free_part),
                     .test = g_ptr_array_new_with_free_func(free_part)};
    for (int i = 0; i < METHODS; i++)
        fleet->methods[i] = frame_of(&fleet->simulation, "Method", i);
    restart_hosts(fleet);
}

static void fleet_clear(Fleet *fleet)
{
    g_ptr_array_unref(fleet->base);
    g_ptr_array_unref(fleet->test);
    frames_unref(fleet->simulation.frames);
    g_rand_free(fleet->simulation.random);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fleet, fleet_clear)

/* Adds a capture of each host to `side`, which keeps the last CAPTURES of them. */
static void capture_hosts(const Fleet *fleet, GPtrArray *side)
{
    if (side->len == HOSTS * CAPTURES)
        g_ptr_array_remove_range(side, 0, HOSTS);
    for (int host = 0; host < HOSTS; host++) {
        double counts[METHODS] = {0};
        draw_samples(fleet->simulation.random, fleet->hosts[host], SAMPLES, counts);
        Profile *part = new_capture(&fleet->simulation, fleet->methods, counts);
        g_autofree char *name = g_strdup_printf("host-%d", host);
        labels_set(part->origin.labels, "host", name);
        g_ptr_array_add(side, part);
    }
}

WatchOutcomes simulate_watches(unsigned watches, unsigned runs)
{
    WatchOutcomes outcomes = {0};
    for (unsigned seed = 1; seed <= watches; seed++) {
        g_auto(Fleet) fleet;
        fleet_init(&fleet, seed);
        for (int capture = 0; capture < CAPTURES; capture++)
            capture_hosts(&fleet, fleet.base);
        unsigned before = outcomes.regressed_runs;
        for (unsigned run = 0; run < runs; run++) {
            if (run % RUNS_BETWEEN_RESTARTS == 0)
                restart_hosts(&fleet);
            capture_hosts(&fleet, fleet.test);
            g_autoptr(json_t) report = run_view("diff", &fleet.resolver);
            outcomes.regressed_runs += strcmp(json_get_text(report, "gate"), "regressed") == 0;
        }
        outcomes.alarmed += outcomes.regressed_runs > before;
    }
    return outcomes;
}

Outcomes simulate_outliers(double factor, unsigned trials)
{
    Outcomes outcomes = {0};
    for (unsigned seed = 1; seed <= trials; seed++) {
        g_auto(Fleet) fleet;
        fleet_init(&fleet, seed);
        fleet.hosts[0][CHANGED] *= factor;
        for (int capture = 0; capture < CAPTURES; capture++)
            capture_hosts(&fleet, fleet.test);
        g_autoptr(json_t) report = run_view("outliers", &fleet.resolver);
        const json_t *rows = json_object_get(report, "rows"), *first = json_array_get(rows, 0);
        bool named = g_strcmp0(json_get_text(first, "host"), "host-0") == 0 &&
                     g_strcmp0(json_get_text(first, "name"), CHANGED_NAME) == 0;
        outcomes.failed += first != NULL;
        outcomes.named += named;
        outcomes.alone += named && json_array_size(rows) == 1;
    }
    return outcomes;
}
