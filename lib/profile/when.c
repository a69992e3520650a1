#include "lib/profile/when.h"

#include <math.h>
#include <string.h>

static uint64_t bucket_edge(Span range, unsigned edge)
{
    uint64_t length = range.end_ns - range.start_ns;
    return range.start_ns + length / WHEN_BUCKETS * edge +
           length % WHEN_BUCKETS * edge / WHEN_BUCKETS;
}

Span when_bucket_span(Span range, int bucket)
{
    return (Span){bucket_edge(range, bucket), bucket_edge(range, bucket + 1)};
}

static Span join(Span a, Span b)
{
    return a.end_ns ? (Span){MIN(a.start_ns, b.start_ns), MAX(a.end_ns, b.end_ns)} : b;
}

/* The cells are a ring, indexed by where on the clock `span` has its middle. */
static WhenCell *grow_cell(When *when, Span span, double covered_ns, uint32_t name_count)
{
    uint64_t middle = span.start_ns + (span.end_ns - span.start_ns) / 2;
    WhenCell *cell = &when->cells[(middle >> when->cell_bits) % WHEN_CELLS];
    cell->span = join(cell->span, span);
    cell->covered_ns += covered_ns;
    if (!cell->costs)
        cell->costs = g_array_new(false, true, sizeof(float));
    g_array_set_size(cell->costs, MAX(cell->costs->len, name_count));
    return cell;
}

void when_extend(When *when, Span span)
{
    When wider = {join(when->range, span), when->cell_bits};
    while ((wider.range.end_ns >> wider.cell_bits) - (wider.range.start_ns >> wider.cell_bits) >=
           WHEN_CELLS)
        wider.cell_bits++;
    if (wider.cell_bits == when->cell_bits) {
        when->range = wider.range;
        return;
    }
    /* Joining spans keeps their middle between the two middles, so in the same cell. */
    for (const WhenCell *old = when->cells; old < when->cells + WHEN_CELLS; old++) {
        if (!old->costs)
            continue;
        GArray *costs = grow_cell(&wider, old->span, old->covered_ns, old->costs->len)->costs;
        for (unsigned name = 0; name < old->costs->len; name++)
            g_array_index(costs, float, name) += g_array_index(old->costs, float, name);
    }
    when_clear(when);
    *when = wider;
}

float *when_cover(When *when, Span span, uint32_t name_count)
{
    return (void *)grow_cell(when, span, span.end_ns - span.start_ns, name_count)->costs->data;
}

static void spread(const When *when, Span span, double value, double buckets[WHEN_BUCKETS])
{
    for (int i = 0; value != 0 && i < WHEN_BUCKETS; i++) {
        Span bucket = when_bucket_span(when->range, i);
        uint64_t start = MAX(span.start_ns, bucket.start_ns), end = MIN(span.end_ns, bucket.end_ns);
        if (start < end)
            buckets[i] += value * (end - start) / (span.end_ns - span.start_ns);
    }
}

void when_costs(const When *when, FrameId name, double ret[WHEN_BUCKETS])
{
    memset(ret, 0, sizeof(double) * WHEN_BUCKETS);
    for (const WhenCell *cell = when->cells; cell < when->cells + WHEN_CELLS; cell++)
        if (cell->costs && name < cell->costs->len)
            spread(when, cell->span, g_array_index(cell->costs, float, name), ret);
}

void when_coverage(const When *when, double ret_ns[WHEN_BUCKETS])
{
    memset(ret_ns, 0, sizeof(double) * WHEN_BUCKETS);
    for (const WhenCell *cell = when->cells; cell < when->cells + WHEN_CELLS; cell++)
        spread(when, cell->span, cell->covered_ns, ret_ns);
}

void when_clear(When *when)
{
    for (int i = 0; i < WHEN_CELLS; i++)
        g_clear_pointer(&when->cells[i].costs, g_array_unref);
    *when = (When){0};
}

char when_character(double share)
{
    /* Costs are summed as floats, and exactly one busy core must not read as 99.999%. */
    double tenths = fabs(share) * 10 * (1 + 1e-4);
    if (share == 0 || isnan(share))
        return '_';
    if (share < 0)
        return tenths < 25 ? 'a' + (int)tenths : '@';
    if (tenths < 0.1)
        return tenths < 0.01 ? '.' : 'o';
    if (tenths < 10)
        return '0' + (int)tenths;
    return tenths < 35 ? 'A' + (int)tenths - 10 : '*';
}
