#include "lib/profile/verdict.h"

#include <math.h>

#include "lib/profile/blame.h"
#include "lib/profile/moves.h"

/* Rarer methods cannot reach significance, and testing them would only raise the bar for others. */
enum { SAMPLES_FOR_TEST = 5 };

/* A single test at this level is enough to believe a loss, or to call a change doubtful. */
#define NOMINAL_LEVEL 0.01

/* Shares that differ by less are equal but for rounding. */
#define ROUNDING 1e-9

typedef struct {
    Contrast contrast;
    Criteria criteria;
    double min_share;
    Difference *differences; /* by key; all zero where no test was made */
    double *p_values;        /* by key; NAN there */
    double cutoff;
    bool *credible;
    Judgement *judgements;
} Trial;

const char *verdict_name(VerdictKind verdict)
{
    static const char *const names[] = {"regressed", "improved", "moved", "inconclusive", "same"};
    return names[verdict];
}

static double change_of(const Trial *trial, CostKey key)
{
    return trial->contrast.costs[SIDE_TEST][key] - trial->contrast.costs[SIDE_BASE][key];
}

/* Whether the plain share went the same way, so that no verdict rests on the drift alone. */
static bool share_agrees(const Trial *trial, CostKey key)
{
    const Contrast *contrast = &trial->contrast;
    double plain =
        contrast->costs[SIDE_TEST][key] - contrast->costs[SIDE_BASE][key] / contrast->drift;
    return fabs(plain) > ROUNDING && plain * change_of(trial, key) > 0;
}

/* The weaker of the tests with and without drift, since the drift is itself an estimate. */
static Difference test_key(const Trial *trial, const Sides *sides, CostKey key)
{
    Spread spreads[2];
    sides_spread(sides, key, spreads);
    Spread base = spreads[SIDE_BASE];
    Difference plain = difference_of(base, spreads[SIDE_TEST]);
    base.mean *= trial->contrast.drift;
    base.variance *= pow(trial->contrast.drift, 2);
    Difference drifted = difference_of(base, spreads[SIDE_TEST]);
    if (plain.t * drifted.t <= 0 || plain.t * change_of(trial, key) <= 0)
        return (Difference){0, 1};
    return fabs(plain.t) < fabs(drifted.t) ? plain : drifted;
}

static void test_keys(Trial *trial, const Sides *sides)
{
    const Contrast *contrast = &trial->contrast;
    g_autoptr(GArray) family = g_array_new(false, false, sizeof(double));
    for (CostKey key = 0; key < contrast->key_count; key++) {
        double base = contrast->costs[SIDE_BASE][key], test = contrast->costs[SIDE_TEST][key];
        double samples =
            base * sides->extent[SIDE_BASE].samples + test * sides->extent[SIDE_TEST].samples;
        trial->p_values[key] = NAN;
        trial->credible[key] = trial->criteria.thresholds_only;
        if (trial->criteria.thresholds_only || samples < SAMPLES_FOR_TEST)
            continue;
        trial->differences[key] = test_key(trial, sides, key);
        trial->p_values[key] = difference_p(trial->differences[key]);
        trial->credible[key] = trial->p_values[key] <= NOMINAL_LEVEL;
        if (base + test >= trial->min_share)
            g_array_append_val(family, trial->p_values[key]);
    }
    trial->cutoff =
        discovery_cutoff((double *)family->data, family->len, trial->criteria.significance);
}

static bool is_large(const Trial *trial, double before, double after)
{
    double growth = after - before;
    return growth > ROUNDING &&
           growth + ROUNDING >= fmax(trial->criteria.threshold * before, trial->min_share);
}

/* For a part of the key's change: it must stand out from the noise of the whole. */
static bool has_grown(CostKey key, double before, double after, void *context)
{
    const Trial *trial = context;
    if (!is_large(trial, before, after))
        return false;
    if (trial->criteria.thresholds_only)
        return true;
    Difference part = trial->differences[key];
    part.t *= fmin(1, (after - before) / fabs(change_of(trial, key)));
    return difference_p(part) <= trial->cutoff;
}

/* A name has two keys and two directions. The verdict that is listed first wins. */
static void pronounce(const Trial *trial, CostKey key, VerdictKind verdict, double size,
                      StackId node)
{
    Judgement *judgement = &trial->judgements[key_name(key)];
    if (verdict == judgement->verdict)
        judgement->blamed = fmax(judgement->blamed, size);
    if (verdict >= judgement->verdict)
        return;
    const Contrast *contrast = &trial->contrast;
    judgement->verdict = verdict;
    judgement->blamed = size;
    judgement->stack = node && key_is_own(key) ? contrast->nodes[node].caller : node;
    judgement->p = trial->p_values[key];
    judgement->change = change_of(trial, key) / contrast->costs[SIDE_BASE][key];
}

static void note_unproven(const Trial *trial, CostKey key, double size)
{
    double before = trial->contrast.costs[SIDE_BASE][key];
    trial->judgements[key_name(key)].unproven[key_is_own(key)] = (Unproven){
        .size = size,
        .change = size / before,
        .share = {before / trial->contrast.drift, trial->contrast.costs[SIDE_TEST][key]},
        .p = trial->p_values[key],
    };
}

static GArray *find_suspects(Trial *trial, Side to)
{
    const Contrast *contrast = &trial->contrast;
    g_autofree double *moves = moves_find(contrast, to, trial->credible);
    GArray *suspects = g_array_new(false, false, sizeof(Suspect));
    for (CostKey key = 1; key < contrast->key_count; key++) {
        double before = contrast->costs[!to][key], after = contrast->costs[to][key];
        if (!is_large(trial, before, after) || !share_agrees(trial, key))
            continue;
        double moved = CLAMP(moves[key], 0, after - before);
        /* What moved in was measured with noise of its own, about as much again. */
        double margin = trial->criteria.thresholds_only || moved < (after - before) / 2
                            ? 0
                            : (1 - M_SQRT1_2) * (after - before - moved);
        if (has_grown(key, before + moved + margin, after, trial))
            g_array_append_val(suspects, ((Suspect){key, moved}));
        else if (trial->credible[key] || has_grown(key, before, after, trial))
            pronounce(trial, key,
                      moved >= (after - before) / 2 ? VERDICT_MOVED : VERDICT_INCONCLUSIVE,
                      after - before, 0);
        else if (to == SIDE_TEST && is_large(trial, before + moved + margin, after))
            note_unproven(trial, key, after - before - moved);
    }
    return suspects;
}

static void judge_growth(Trial *trial, Side to, VerdictKind verdict)
{
    g_autoptr(GArray) suspects = find_suspects(trial, to);
    blame(&trial->contrast, to, suspects, has_grown, trial);
    g_autofree StackId *steepest = contrast_steepest(&trial->contrast, to);
    for (unsigned i = 0; i < suspects->len; i++) {
        const Suspect *suspect = &g_array_index(suspects, Suspect, i);
        FrameId name = key_name(suspect->key), other = key_name(suspect->explained_by);
        if (suspect->growth > 0)
            pronounce(trial, suspect->key, verdict, suspect->growth, steepest[suspect->key]);
        else if (other != name)
            trial->judgements[name].explained_by = other;
    }
}

Judgement *verdicts_judge(const CallTree *tree, const Side *slice_sides, const Sides *sides,
                          Criteria criteria)
{
    g_auto(Contrast) contrast = {0};
    contrast_init(&contrast, tree, slice_sides, sides);
    g_autofree Difference *differences = g_new0(Difference, contrast.key_count);
    g_autofree double *p_values = g_new0(double, contrast.key_count);
    g_autofree bool *credible = g_new0(bool, contrast.key_count);
    Extent test = sides->extent[SIDE_TEST];
    Trial trial = {
        .contrast = contrast,
        .criteria = criteria,
        .min_share = criteria.min_cost * test.captures / test.total,
        .differences = differences,
        .p_values = p_values,
        .credible = credible,
        .judgements = g_new0(Judgement, tree->names->count),
    };
    test_keys(&trial, sides);
    for (FrameId name = 0; name < tree->names->count; name++) {
        CostKey key = cost_key(name, name == 0);
        double base = contrast.costs[SIDE_BASE][key];
        trial.judgements[name] = (Judgement){
            .verdict = VERDICT_SAME,
            .share = {base / contrast.drift, contrast.costs[SIDE_TEST][key]},
            .change = share_agrees(&trial, key) ? change_of(&trial, key) / base : 0,
            .p = p_values[key],
        };
    }
    judge_growth(&trial, SIDE_BASE, VERDICT_IMPROVED);
    judge_growth(&trial, SIDE_TEST, VERDICT_REGRESSED);
    return trial.judgements;
}
