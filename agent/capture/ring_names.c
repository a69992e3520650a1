#include "agent/capture/ring_names.h"

#include "agent/capture/kernel/code_watch.h"
#include "lib/base/units.h"
#include "lib/profile/idmap.h"

enum { MAX_SEEN = 150000, MAX_UNLISTED = 4096, TEND_MS = 500, MIN_REST_MS = 1000 };

/* A rundown is followed by this many times its CPU time without one. */
enum { REST_PER_COST = 100 };

typedef struct {
    uint64_t address;
    int64_t time_ns;
} Unlisted;

struct RingNames {
    CodeWatch *watch;
    Methods *methods;
    IdMap seen;       /* addresses that have a name, or have had their rundown, or wait for it */
    GArray *unlisted; /* those that wait */
    bool is_listing, awaits_maps;
    int64_t next_tend_ms, rested_ms, former_cost_ns;
};

Error *ring_names_new(const Proc *proc, bool from_start, RingNames **ret)
{
    Target *target = NULL;
    CodeWatch *watch = NULL;
    TRY(target_open(proc->pid, proc->stat.start_ticks, &target));
    TRY(code_watch_acquire(target, (WatchSpan){from_start, .to_exit = true, .is_standing = true},
                           &watch));
    RingNames names = {watch, code_watch_methods(watch),
                       .unlisted = g_array_new(false, false, sizeof(Unlisted)), .is_listing = true,
                       .former_cost_ns = code_watch_cost_ns(watch)};
    *ret = g_memdup2(&names, sizeof(names));
    return NULL;
}

void ring_names_free(RingNames *names)
{
    if (!names)
        return;
    code_watch_release(names->watch);
    idmap_clear(&names->seen);
    g_array_unref(names->unlisted);
    g_free(names);
}

/* The return address of a method's last instruction lies just past its end. */
static bool has_name(const RingNames *names, uint64_t address, int64_t time_ns)
{
    MethodRange range;
    return methods_find(names->methods, address, time_ns, &range) ||
           methods_find(names->methods, address - 1, time_ns, &range);
}

void ring_names_see(RingNames *names, const uint64_t *addresses, uint32_t depth, int64_t time_ns)
{
    if (names->seen.used > MAX_SEEN)
        idmap_clear(&names->seen);
    for (const uint64_t *at = addresses; at < addresses + depth; at++) {
        if (idmap_get(&names->seen, *at) || names->unlisted->len == MAX_UNLISTED)
            continue;
        idmap_intern(&names->seen, *at, 1);
        names->awaits_maps |= methods_awaits_map(names->methods, *at - 1, time_ns);
        if (!has_name(names, *at, time_ns))
            g_array_append_vals(names->unlisted, &(Unlisted){*at, time_ns}, 1);
    }
}

/* The time of the oldest address that still has no name, or INT64_MAX. */
static int64_t drop_named(RingNames *names)
{
    int64_t oldest_ns = INT64_MAX;
    for (uint32_t i = names->unlisted->len; i-- > 0;) {
        Unlisted unlisted = g_array_index(names->unlisted, Unlisted, i);
        names->awaits_maps |=
            methods_awaits_map(names->methods, unlisted.address - 1, unlisted.time_ns);
        if (has_name(names, unlisted.address, unlisted.time_ns))
            g_array_remove_index_fast(names->unlisted, i);
        else
            oldest_ns = MIN(oldest_ns, unlisted.time_ns);
    }
    return oldest_ns;
}

void ring_names_tend(RingNames *names, bool urgent)
{
    int64_t now_ms = monotonic_ms();
    if ((now_ms < names->next_tend_ms && !urgent) || code_watch_is_busy(names->watch))
        return;
    names->next_tend_ms = now_ms + TEND_MS;
    int64_t cost_ns = code_watch_cost_ns(names->watch);
    g_autofree char *problem = code_watch_problem(names->watch);
    if (names->is_listing)
        names->rested_ms =
            now_ms + MAX((cost_ns - names->former_cost_ns) * REST_PER_COST / NS_PER_MS,
                         problem ? TARGET_SILENCE_MS : MIN_REST_MS);
    names->is_listing = false;

    /* The event that announces new code may come a moment after its first sample. */
    int64_t oldest_ns = drop_named(names);
    bool needed = oldest_ns < (urgent ? INT64_MAX : (now_ms - TEND_MS) * NS_PER_MS);
    needed |= urgent && names->awaits_maps;
    if ((!needed && !problem) || (now_ms < names->rested_ms && !urgent))
        return;
    g_array_set_size(names->unlisted, 0);
    names->is_listing = true;
    names->awaits_maps = false;
    names->former_cost_ns = cost_ns;
    code_watch_refresh(names->watch);
}

bool ring_names_are_pending(const RingNames *names)
{
    return code_watch_is_busy(names->watch);
}

static bool is_new(IdMap *written, uint64_t key)
{
    return !idmap_get(written, key) && idmap_intern(written, key, 1);
}

static Cursor cursor_over_bytes(GBytes *bytes)
{
    return cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0);
}

static void write_method(RingNames *names, RuntimeCut *cut, uint64_t address, int64_t time_ns,
                         IdMap *written)
{
    MethodRange range;
    if (!methods_find(names->methods, address, time_ns, &range) || !is_new(written, range.start))
        return;
    g_autoptr(GBytes) method = methods_describe(names->methods, address, time_ns);
    if (!method)
        return;
    g_autoptr(GBytes) module = methods_describe_module(names->methods, method);
    Cursor described = module ? cursor_over_bytes(module) : cursor_over(NULL, 0, 0), in = described;
    if (module && is_new(written, cursor_u64(&in))) /* its id, which is no address of code */
        runtime_cut_add_module(cut, described);
    g_autoptr(GBytes) map = methods_describe_il_map(names->methods, address, time_ns);
    if (map)
        runtime_cut_add_il_map(cut, cursor_over_bytes(map));
    runtime_cut_add_method(cut, cursor_over_bytes(method));
}

void ring_names_write(RingNames *names, RuntimeCut *cut, int64_t time_ns)
{
    g_auto(IdMap) written = {0};
    const GArray *addresses = runtime_cut_addresses(cut);
    for (uint32_t i = 0; i < addresses->len; i++) {
        uint64_t address = g_array_index(addresses, uint64_t, i);
        write_method(names, cut, address, time_ns, &written);
        write_method(names, cut, address - 1, time_ns, &written);
    }
}

void ring_names_warn(RingNames *names, RuntimeCut *cut)
{
    g_autofree char *problem = code_watch_problem(names->watch);
    if (!problem)
        return;
    g_autofree char *text =
        g_strdup_printf("managed methods may have no names, and show as ?: %s", problem);
    runtime_cut_warn(cut, text);
}
