#include "lib/profile/moves.h"

#include <math.h>

/* A name is new or vanished when one side has less than this much of the other's cost. */
#define TRACE_OF_COST 0.05

/* A new and a vanished method whose costs are within this factor are taken for one. */
#define RENAME_FACTOR 1.3

/* Calls count as handed over to a callee when the caller lost at least this much of them. */
#define HANDED_OVER 0.25

/* The cost of a key directly under a caller, wherever that is. */
typedef struct {
    CostKey caller, key;
    double before, after;
    double moved; /* of its gain */
    bool paired;
} Link;

typedef struct {
    const Contrast *contrast;
    Side to;
    const bool *credible;
    IdMap index;
    GArray *links;      /* entry 0 is an empty one */
    uint32_t *of_nodes; /* each node's link */
} Moves;

static Link *link_at(const Moves *moves, uint32_t number)
{
    return &g_array_index(moves->links, Link, number);
}

static double gain_of(const Link *link)
{
    return link->after - link->before;
}

static bool is_only_on(const Moves *moves, CostKey key, Side side)
{
    CostKey whole = cost_key(key_name(key), false);
    return moves->contrast->costs[!side][whole] <
           TRACE_OF_COST * moves->contrast->costs[side][whole];
}

static bool is_new(const Moves *moves, CostKey key)
{
    return is_only_on(moves, key, moves->to);
}

static bool has_vanished(const Moves *moves, CostKey key)
{
    return is_only_on(moves, key, !moves->to);
}

static void link_nodes(Moves *moves)
{
    const Contrast *contrast = moves->contrast;
    g_array_set_size(moves->links, 1);
    for (StackId id = 1; id < contrast->node_count; id++) {
        Stack node = contrast->nodes[id];
        Link fresh = {contrast->nodes[node.caller].frame, node.frame};
        uint32_t number =
            idmap_intern(&moves->index, idmap_pair(fresh.caller, fresh.key), moves->links->len);
        if (number == moves->links->len)
            g_array_append_val(moves->links, fresh);
        moves->of_nodes[id] = number;
        link_at(moves, number)->before += contrast->inclusive[!moves->to][id];
        link_at(moves, number)->after += contrast->inclusive[moves->to][id];
    }
}

static double node_gain(const Moves *moves, StackId node)
{
    return moves->contrast->inclusive[moves->to][node] -
           moves->contrast->inclusive[!moves->to][node];
}

/* Where A called C and now calls B, which calls C, that much of B is not growth. */
static void credit_handed_calls(const Moves *moves)
{
    for (StackId node = 1; node < moves->contrast->node_count; node++) {
        const Link *inner = link_at(moves, moves->of_nodes[node]);
        Link *outer = link_at(moves, moves->of_nodes[moves->contrast->nodes[node].caller]);
        const Link *direct =
            link_at(moves, idmap_get(&moves->index, idmap_pair(outer->caller, inner->key)));
        double lost = -gain_of(direct);
        if (outer->key && gain_of(inner) > 0 && lost > HANDED_OVER * direct->before)
            outer->moved += node_gain(moves, node) * fmin(1, lost / gain_of(inner));
    }
}

/* By caller, and then the largest changes first. */
static int compare_links(const void *a, const void *b)
{
    const Link *left = *(Link *const *)a, *right = *(Link *const *)b;
    if (left->caller != right->caller)
        return left->caller < right->caller ? -1 : 1;
    return compare_costs(gain_of(left), "", gain_of(right), "");
}

static void pair_renames(const Moves *moves, Link **siblings, uint32_t count)
{
    for (uint32_t fresh = 0, gone = 0; fresh < count && gone < count;) {
        double gained = gain_of(siblings[fresh]), lost = -gain_of(siblings[gone]);
        bool may_be_fresh = gained > 0 && is_new(moves, siblings[fresh]->key);
        bool may_be_gone = lost > 0 && has_vanished(moves, siblings[gone]->key);
        if (!may_be_fresh || (may_be_gone && gained > lost * RENAME_FACTOR)) {
            fresh++;
        } else if (!may_be_gone || lost > gained * RENAME_FACTOR) {
            gone++;
        } else {
            siblings[fresh]->moved = lost;
            siblings[fresh++]->paired = siblings[gone++]->paired = true;
        }
    }
}

typedef enum { OWN_COST, TRANSIENT_CALLEE, LASTING_CALLEE, ROLE_COUNT } Role;

static Role role_of(const Moves *moves, const Link *link)
{
    if (key_is_own(link->key))
        return OWN_COST;
    return is_new(moves, link->key) || has_vanished(moves, link->key) ? TRANSIENT_CALLEE
                                                                      : LASTING_CALLEE;
}

static double open_gain(const Link *link)
{
    return link->paired ? 0 : fmax(0, gain_of(link) - link->moved);
}

static double draw(double *loss, double wanted)
{
    double drawn = fmin(*loss, wanted);
    *loss -= drawn;
    return drawn;
}

static void share_losses(const Moves *moves, Link **siblings, uint32_t count)
{
    double gains[ROLE_COUNT] = {0}, losses[ROLE_COUNT] = {0}, covered[ROLE_COUNT] = {0};
    bool own_is_credible = moves->credible[cost_key(key_name(siblings[0]->caller), true)];
    for (uint32_t i = 0; i < count; i++) {
        const Link *link = siblings[i];
        Role role = role_of(moves, link);
        gains[role] += open_gain(link);
        if (!link->paired && (role != LASTING_CALLEE || moves->credible[link->key]))
            losses[role] += fmax(0, -gain_of(link));
    }
    for (Role loser = OWN_COST; loser <= TRANSIENT_CALLEE; loser++)
        covered[TRANSIENT_CALLEE] +=
            draw(&losses[loser], gains[TRANSIENT_CALLEE] - covered[TRANSIENT_CALLEE]);
    covered[LASTING_CALLEE] = own_is_credible ? draw(&losses[OWN_COST], gains[LASTING_CALLEE]) : 0;
    covered[OWN_COST] = fmin(gains[OWN_COST], losses[TRANSIENT_CALLEE] + losses[LASTING_CALLEE]);

    for (uint32_t i = 0; i < count; i++) {
        Role role = role_of(moves, siblings[i]);
        if (gains[role] > 0)
            siblings[i]->moved += open_gain(siblings[i]) * covered[role] / gains[role];
    }
}

static void settle_siblings(const Moves *moves)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(moves->links->len);
    for (uint32_t number = 1; number < moves->links->len; number++)
        g_ptr_array_add(sorted, link_at(moves, number));
    g_ptr_array_sort(sorted, compare_links);
    Link **links = (Link **)sorted->pdata;
    for (uint32_t first = 0, end = 0; first < sorted->len; first = end) {
        while (end < sorted->len && links[end]->caller == links[first]->caller)
            end++;
        pair_renames(moves, links + first, end - first);
        share_losses(moves, links + first, end - first);
    }
}

/* What is new inside a new method has moved as far as that method has. */
static double *sum_by_key(const Moves *moves)
{
    const Contrast *contrast = moves->contrast;
    double *moved = g_new0(double, contrast->key_count);
    g_autofree double *fractions = g_new0(double, contrast->node_count);
    for (StackId node = 1; node < contrast->node_count; node++) {
        const Link *link = link_at(moves, moves->of_nodes[node]);
        StackId caller = contrast->nodes[node].caller;
        bool fresh = is_new(moves, link->key);
        double fraction = gain_of(link) > 0 ? CLAMP(link->moved / gain_of(link), 0, 1) : 0;
        if (fresh)
            fraction = fmax(fraction, fractions[caller]);
        fractions[node] = fresh ? fraction : fractions[caller];
        if (contrast->outermost[node])
            moved[link->key] += fraction * node_gain(moves, node);
    }
    return moved;
}

double *moves_find(const Contrast *contrast, Side to, const bool *credible)
{
    g_autoptr(GArray) links = g_array_new(false, true, sizeof(Link));
    g_autofree uint32_t *of_nodes = g_new0(uint32_t, contrast->node_count);
    Moves moves = {contrast, to, credible, .links = links, .of_nodes = of_nodes};
    link_nodes(&moves);
    credit_handed_calls(&moves);
    settle_siblings(&moves);
    idmap_clear(&moves.index);
    return sum_by_key(&moves);
}
