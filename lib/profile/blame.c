#include "lib/profile/blame.h"

#include <math.h>

#include "lib/profile/presets.h"

/* Callees take the blame from their caller when one scores nearly as well, or all do better. */
#define ONE_CALLEE_SUFFICES 0.9
#define CALLEES_DO_BETTER 1.15

/* Past this many visits of nodes, the remaining suspects are judged by their own cost alone. */
#define MAX_STEPS 300000000

typedef struct {
    double before, after;
} Costs;

/* The tree without the frames that are not suspect, and with each suspect once in a stack. */
typedef struct {
    uint32_t suspect, caller;
    Costs costs; /* inclusive */
} Node;

typedef struct {
    Costs costs;      /* of the samples that are left, with moved cost on both sides */
    double explained; /* the most growth that one culprit took from it */
    bool open;        /* it has still grown, and has not passed the blame on in this round */
    bool is_framework;
} Standing;

typedef struct {
    Suspect *suspects;
    Standing *standings;
    uint32_t count;
    GArray *nodes;
    uint64_t steps;
    GrowthTest has_grown;
    void *context;
} Inquiry;

#define NOBODY UINT32_MAX

static Node *node_at(const Inquiry *inquiry, uint32_t number)
{
    return &g_array_index(inquiry->nodes, Node, number);
}

static void add_costs(Costs *sum, Costs more, double sign)
{
    sum->before += sign * more.before;
    sum->after += sign * more.after;
}

/* Pearson's statistic: high where much growth is in little cost. */
static double score_of(Costs costs)
{
    double growth = costs.after - costs.before;
    return growth > 0 ? growth * growth / (costs.after + costs.before) : 0;
}

static void project(Inquiry *inquiry, const Contrast *contrast, Side to)
{
    g_autofree uint32_t *numbers = g_new0(uint32_t, contrast->key_count); /* plus one */
    for (uint32_t i = 0; i < inquiry->count; i++)
        numbers[inquiry->suspects[i].key] = i + 1;
    g_autofree uint32_t *images = g_new0(uint32_t, contrast->node_count);
    g_auto(IdMap) index = {0};
    g_array_append_val(inquiry->nodes, ((Node){NOBODY}));
    for (StackId id = 1; id < contrast->node_count; id++) {
        uint32_t number = numbers[contrast->nodes[id].frame];
        uint32_t caller = images[id] = images[contrast->nodes[id].caller];
        if (!number || !contrast->outermost[id])
            continue;
        images[id] = idmap_intern(&index, idmap_pair(caller, number), inquiry->nodes->len);
        if (images[id] == inquiry->nodes->len)
            g_array_append_val(inquiry->nodes, ((Node){number - 1, caller}));
        Costs costs = {contrast->inclusive[!to][id], contrast->inclusive[to][id]};
        add_costs(&node_at(inquiry, images[id])->costs, costs, 1);
        add_costs(&inquiry->standings[number - 1].costs, costs, 1);
    }
}

static void reopen(Inquiry *inquiry)
{
    for (uint32_t i = 0; i < inquiry->count; i++) {
        Standing *standing = &inquiry->standings[i];
        standing->open = inquiry->suspects[i].growth == 0 &&
                         inquiry->has_grown(inquiry->suspects[i].key, standing->costs.before,
                                            standing->costs.after, inquiry->context);
    }
}

static uint32_t likeliest(const Inquiry *inquiry)
{
    uint32_t best = NOBODY;
    double best_score = 0;
    for (uint32_t i = 0; i < inquiry->count; i++) {
        double score = inquiry->standings[i].open ? score_of(inquiry->standings[i].costs) : 0;
        if (score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

/* Scores the nearest open suspects below `caller`, each no higher than it does overall. */
static void score_callees(Inquiry *inquiry, uint32_t caller, bool with_framework, double *ret_best,
                          double *ret_sum)
{
    g_autofree bool *searching = g_new0(bool, inquiry->nodes->len);
    g_autofree Costs *below = g_new0(Costs, inquiry->count);
    for (uint32_t id = 1; id < inquiry->nodes->len; id++) {
        const Node *node = node_at(inquiry, id);
        const Standing *standing = &inquiry->standings[node->suspect];
        bool counts = standing->open && (with_framework || !standing->is_framework);
        if (searching[node->caller] && counts)
            add_costs(&below[node->suspect], node->costs, 1);
        searching[id] = node->suspect == caller || (searching[node->caller] && !counts);
    }
    *ret_best = *ret_sum = 0;
    for (uint32_t i = 0; i < inquiry->count; i++) {
        double score = fmin(score_of(below[i]), score_of(inquiry->standings[i].costs));
        *ret_best = fmax(*ret_best, score);
        *ret_sum += score;
    }
    inquiry->steps += inquiry->nodes->len;
}

/* In a tie between the user's method and the framework code that it calls, the user's is named. */
static bool passes_blame_on(Inquiry *inquiry, uint32_t suspect)
{
    const Standing *standing = &inquiry->standings[suspect];
    double score = score_of(standing->costs), best, sum;
    score_callees(inquiry, suspect, standing->is_framework, &best, &sum);
    if (best >= ONE_CALLEE_SUFFICES * score || sum >= CALLEES_DO_BETTER * score)
        return true;
    score_callees(inquiry, suspect, true, &best, &sum);
    return sum >= CALLEES_DO_BETTER * score;
}

static void convict(Inquiry *inquiry, uint32_t culprit)
{
    Costs costs = inquiry->standings[culprit].costs;
    inquiry->suspects[culprit].growth = costs.after - costs.before;

    uint32_t node_count = inquiry->nodes->len;
    g_autofree bool *inside = g_new0(bool, node_count);
    g_autofree Costs *removed = g_new0(Costs, node_count), *taken = g_new0(Costs, inquiry->count);
    for (uint32_t id = 1; id < node_count; id++)
        inside[id] =
            node_at(inquiry, id)->suspect == culprit || inside[node_at(inquiry, id)->caller];
    for (uint32_t id = node_count - 1; id > 0; id--) {
        Node *node = node_at(inquiry, id);
        Costs part = inside[id] ? node->costs : removed[id];
        add_costs(&removed[node->caller], part, 1);
        add_costs(&taken[node->suspect], part, 1);
        add_costs(&node->costs, part, -1);
    }
    for (uint32_t i = 0; i < inquiry->count; i++) {
        Standing *standing = &inquiry->standings[i];
        add_costs(&standing->costs, taken[i], -1);
        if (taken[i].after - taken[i].before > standing->explained) {
            standing->explained = taken[i].after - taken[i].before;
            inquiry->suspects[i].explained_by = inquiry->suspects[culprit].key;
        }
    }
    inquiry->steps += node_count + 100 * (uint64_t)inquiry->count;
    reopen(inquiry);
}

static void convict_innermost(Inquiry *inquiry)
{
    reopen(inquiry);
    g_autofree bool *calls_suspect = g_new0(bool, inquiry->count);
    for (uint32_t id = 1; id < inquiry->nodes->len; id++) {
        const Node *node = node_at(inquiry, id);
        if (node->caller && inquiry->standings[node->suspect].open)
            calls_suspect[node_at(inquiry, node->caller)->suspect] = true;
    }
    for (uint32_t i = 0; i < inquiry->count; i++) {
        Costs costs = inquiry->standings[i].costs;
        if (inquiry->standings[i].open && !calls_suspect[i])
            inquiry->suspects[i].growth = costs.after - costs.before;
    }
}

void blame(const Contrast *contrast, Side to, GArray *suspects, GrowthTest has_grown, void *context)
{
    if (suspects->len == 0)
        return;
    g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(Node));
    g_autofree Standing *standings = g_new0(Standing, suspects->len);
    Inquiry inquiry = {
        (Suspect *)suspects->data, standings, suspects->len, nodes, 0, has_grown, context};
    for (uint32_t i = 0; i < inquiry.count; i++) {
        const Frame *frame = &contrast->names->frames[key_name(inquiry.suspects[i].key)];
        standings[i].is_framework = preset_is_framework(frame, "");
        standings[i].costs.before = inquiry.suspects[i].moved;
    }
    project(&inquiry, contrast, to);
    reopen(&inquiry);
    for (uint32_t next; (next = likeliest(&inquiry)) != NOBODY;) {
        if (inquiry.steps > MAX_STEPS) {
            convict_innermost(&inquiry);
            return;
        }
        if (passes_blame_on(&inquiry, next))
            standings[next].open = false;
        else
            convict(&inquiry, next);
    }
}
