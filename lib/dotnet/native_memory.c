#include "lib/dotnet/native_memory.h"

#define MAX_BLOCK_BYTES_COUNTED (UINT64_C(1) << 48)

enum { GROSS = 1, NET, PEAK, FAULTED, METRIC_COUNT };

/* What one stack of one thread holds. */
typedef struct {
    StackId stack;
    ThreadId thread;
    double bytes;
    double at_peak; /* its bytes at the peak numbered `peak`; it has changed since */
    uint64_t peak;
} Account;

typedef struct {
    uint64_t start, end;
    uint32_t account;
} LiveBlock;

typedef struct {
    Profile *profile;
    StackNamer *namer;
    GTree *blocks; /* they never overlap */
    GArray *accounts;
    IdMap account_index;
    double bytes, most_bytes;
    uint64_t peak; /* how often there was a new one */
} Ledger;

static int compare_blocks(const void *left, const void *right, void *unused)
{
    const LiveBlock *a = left, *b = right;
    return a->start >= b->end ? 1 : b->start >= a->end ? -1 : 0;
}

/* A new peak copies nothing: each account notes what it had then when it next changes. */
static Account *catch_up(Ledger *ledger, uint32_t index)
{
    Account *account = &g_array_index(ledger->accounts, Account, index);
    if (account->peak != ledger->peak)
        account->at_peak = account->bytes;
    account->peak = ledger->peak;
    return account;
}

static void post(Ledger *ledger, uint32_t account, double bytes)
{
    catch_up(ledger, account)->bytes += bytes;
    ledger->bytes += bytes;
    ledger->peak += ledger->bytes > ledger->most_bytes;
    ledger->most_bytes = MAX(ledger->most_bytes, ledger->bytes);
}

static void keep(Ledger *ledger, LiveBlock block)
{
    if (block.start >= block.end)
        return;
    LiveBlock *copy = g_memdup2(&block, sizeof(block));
    g_tree_insert(ledger->blocks, copy, copy);
}

static void release(Ledger *ledger, uint64_t start, uint64_t bytes)
{
    LiveBlock range = {start, start + MAX(bytes, 1)};
    for (const LiveBlock *found; (found = g_tree_lookup(ledger->blocks, &range));) {
        LiveBlock old = *found;
        if (bytes == 0 && old.start != start)
            return;
        range.end = bytes ? range.end : old.end;
        g_tree_remove(ledger->blocks, &old);
        post(ledger, old.account, -(double)(MIN(old.end, range.end) - MAX(old.start, start)));
        keep(ledger, (LiveBlock){old.start, start, old.account});
        keep(ledger, (LiveBlock){range.end, old.end, old.account});
    }
}

static Error *allocate(Ledger *ledger, const Sample *sample, uint64_t start, uint64_t bytes)
{
    if (g_tree_nnodes(ledger->blocks) >= MAX_LIVE_BLOCKS)
        return error_new(ERROR_LIMIT, "the nettrace is past the limit of %d live blocks of memory",
                         MAX_LIVE_BLOCKS);
    ThreadId thread = ledger->profile->options.threads ? sample->thread : 0;
    uint32_t fresh = ledger->accounts->len + 1;
    uint32_t account =
        idmap_intern(&ledger->account_index, idmap_pair(sample->stack, thread), fresh) - 1;
    if (account == ledger->accounts->len)
        g_array_append_vals(ledger->accounts, &(Account){sample->stack, thread}, 1);
    if (start && bytes) {
        release(ledger, start, bytes);
        keep(ledger, (LiveBlock){start, start + bytes, account});
    }
    post(ledger, account, (double)bytes);
    return NULL;
}

static Error *read_event(const Event *event, void *context)
{
    Ledger *ledger = context;
    Profile *profile = ledger->profile;
    const ReadOptions *options = &profile->options;
    SampleKind kind = survey_sample_kind(event->type);
    if ((kind != SAMPLE_ALLOC && kind != SAMPLE_FREE && kind != SAMPLE_FAULTS) ||
        (options->windowed &&
         (event->time_ns < options->from_ns || event->time_ns > options->to_ns)))
        return NULL;
    Cursor in = event->payload;
    uint64_t start = cursor_u64(&in) & INT64_MAX, bytes = cursor_u64(&in);
    if (cursor_failed(&in))
        return cursor_error(&in, event->type->name);
    bytes = MIN(bytes, MAX_BLOCK_BYTES_COUNTED);
    if (kind == SAMPLE_FREE) {
        release(ledger, start, bytes);
        return NULL;
    }
    const NamedStack *stack = NULL;
    TRY(stack_namer_find(ledger->namer, event, &stack));
    double values[METRIC_COUNT] = {1};
    values[kind == SAMPLE_ALLOC ? GROSS : FAULTED] = (double)bytes;
    Sample sample = {stack->stack, survey_thread(profile, event->thread),
                     .time_ns = MAX(event->time_ns, 0), .values = values};
    profile_add(profile, &sample);
    return kind == SAMPLE_ALLOC ? allocate(ledger, &sample, start, bytes) : NULL;
}

static void ledger_clear(Ledger *ledger)
{
    g_tree_unref(ledger->blocks);
    g_array_unref(ledger->accounts);
    idmap_clear(&ledger->account_index);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ledger, ledger_clear)

Error *native_memory_read(const Survey *survey, EventStream *stream, StackNamer *namer)
{
    Profile *profile = survey->profile;
    static const char *const names[] = {"gross", "net", "peak", "faulted"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        profile_add_metric(profile, names[i], "bytes");
    profile->default_metric = GROSS;
    profile_set_range(profile, 0, profile->origin.duration_ns);
    g_auto(Ledger) ledger = {profile, namer, g_tree_new_full(compare_blocks, NULL, g_free, NULL),
                             g_array_new(false, false, sizeof(Account))};
    TRY(events_run(stream, true, read_event, &ledger));
    for (uint32_t i = 0; i < ledger.accounts->len; i++) {
        const Account *account = catch_up(&ledger, i);
        profile_add(profile, &(Sample){account->stack, account->thread, .time_ns = NO_TIME,
                                       .values = (double[METRIC_COUNT]){
                                           [NET] = account->bytes, [PEAK] = account->at_peak}});
    }
    if (survey->samples[SAMPLE_ALLOC] == 0 && survey->samples[SAMPLE_FAULTS] > 0)
        json_append_once(profile->origin.warnings,
                         "nothing was mapped or allocated, but pages came into use: see --metric "
                         "faulted, or capture with --malloc");
    if (profile->origin.quality.lost_events)
        json_append_once(profile->origin.warnings,
                         "a block whose release was among the lost events looks like a leak: net "
                         "and peak can be too high as well as too low");
    return NULL;
}
