#include "lib/dotnet/stacks.h"

#include <inttypes.h>
#include <xxhash.h>

/* Even a full stack that had to be named again for each sample would stay below this. */
enum { MAX_REREADS = 256 };

/* Tidy names of the methods in which a blocked thread is found, on .NET 3.1 to 10. */
static const char *const blocking_methods[] = {
    "Interop.Kernel32.GetQueuedCompletionStatus",
    "Interop.Sys.Accept(",
    "Interop.Sys.Poll(",
    "Interop.Sys.Read(",
    "Interop.Sys.ReadStdin(",
    "Interop.Sys.Receive(",
    "Interop.Sys.ReceiveMessage(",
    "Interop.Sys.WaitForSocketEvents(",
    "System.ConsolePal.Read(",
    "System.GC.WaitForPendingFinalizers(",
    "System.IO.FileSystemWatcher.RunningInstance.TryReadEvent(",
    "System.IO.Pipes.PipeStream.ReadCore(",
    "System.IO.StdInReader.ReadKey(",
    "System.Net.Sockets.SocketAsyncEngine.EventLoop(",
    "System.Net.Sockets.SocketPal.Receive(",
    "System.Net.Sockets.SocketPal.SysReceive(",
    "System.Threading.LowLevelLifoSemaphore.Wait",
    "System.Threading.LowLevelMonitor.Wait",
    "System.Threading.ManualResetEventSlim.Wait(",
    "System.Threading.Monitor.Enter",
    "System.Threading.Monitor.TryEnter",
    "System.Threading.Monitor.Wait(",
    "System.Threading.PortableThreadPool.WorkerThread.WorkerThreadStart(", /* inlines its wait */
    "System.Threading.SemaphoreSlim.WaitUntilCountOrTimeout(",
    "System.Threading.Thread.Join(",
    "System.Threading.Thread.Sleep",
    "System.Threading.WaitHandle.SignalAndWait(",
    "System.Threading.WaitHandle.Wait",
};

static const char *const busy_methods[] = {
    "Interop.Brotli.",        "Interop.Crypto.", "Interop.Globalization.",
    "Interop.ZLib.",          "System.Array.",   "System.Buffer.",
    "System.IO.Compression.", "System.Math",     "System.Security.Cryptography.",
    "System.SpanHelpers.",
};

typedef struct {
    uint64_t pid, address;
    Period valid;
    FrameId frame;
    SiteId site;
} NamedAddress;

struct StackNamer {
    const EventStream *stream;
    CodeMap *code;
    Profile *profile;
    bool from_runtime, all_listed;

    GArray *stacks, *addresses;
    IdMap stack_index; /* by a seeded 64-bit hash alone: the addresses are not kept */
    IdMap address_index;
    IdMap leaf_kinds; /* by frame, plus one */
    uint64_t seed, bytes_examined;
};

StackNamer *stack_namer_new(const EventStream *stream, CodeMap *code, Profile *profile,
                            bool from_runtime, bool all_listed)
{
    StackNamer namer = {
        stream,
        code,
        profile,
        from_runtime,
        all_listed,
        .stacks = g_array_new(false, true, sizeof(NamedStack)),
        .addresses = g_array_new(false, true, sizeof(NamedAddress)),
        .seed = idmap_seed(),
    };
    return g_memdup2(&namer, sizeof(namer));
}

void stack_namer_free(StackNamer *namer)
{
    if (!namer)
        return;
    g_array_unref(namer->stacks);
    g_array_unref(namer->addresses);
    idmap_clear(&namer->stack_index);
    idmap_clear(&namer->address_index);
    idmap_clear(&namer->leaf_kinds);
    g_free(namer);
}

static const NamedAddress *name_address(StackNamer *namer, uint64_t pid, uint64_t address,
                                        int64_t time_ns)
{
    uint32_t fresh = namer->addresses->len + 1;
    uint32_t position = idmap_intern(&namer->address_index, (pid * namer->seed) ^ address, fresh);
    if (position == fresh)
        g_array_set_size(namer->addresses, fresh);

    NamedAddress *named = &g_array_index(namer->addresses, NamedAddress, position - 1);
    if (named->pid != pid || named->address != address || !period_contains(named->valid, time_ns)) {
        *named = (NamedAddress){pid, address, ALL_TIME};
        named->frame = code_map_find(namer->code, pid, address, time_ns, &named->valid);
        if (namer->profile->options.lines)
            named->site =
                code_map_find_site(namer->code, pid, address, time_ns, namer->from_runtime);
    }
    return named;
}

static LeafKind classify(const Frame *frame)
{
    for (size_t i = 0; i < G_N_ELEMENTS(blocking_methods); i++)
        if (g_str_has_prefix(frame->function, blocking_methods[i]))
            return LEAF_BLOCKING;
    for (size_t i = 0; i < G_N_ELEMENTS(busy_methods); i++)
        if (g_str_has_prefix(frame->function, busy_methods[i]))
            return LEAF_BUSY;
    return g_str_has_prefix(frame->module, "System.") ? LEAF_FRAMEWORK : LEAF_USER;
}

static LeafKind leaf_kind_of(StackNamer *namer, StackId stack)
{
    /* The stub that calls native code often has no name; its caller tells what it does. */
    const Profile *profile = namer->profile;
    if (frame_is_unnamed(profile_leaf(profile, stack)))
        stack = profile->stacks[stack].caller;
    FrameId frame = profile->stacks[stack].frame;
    uint32_t known = idmap_get(&namer->leaf_kinds, frame);
    if (!known)
        known = idmap_intern(&namer->leaf_kinds, frame, classify(profile_leaf(profile, stack)) + 1);
    return known - 1;
}

/*
 * Even a whole rundown omits the framework's precompiled stubs that call native code. Their time
 * goes to the caller, as it does where the stub is inlined.
 */
static bool ends_in_stub(StackNamer *namer, StackId stack)
{
    return namer->all_listed && frame_is_unnamed(profile_leaf(namer->profile, stack)) &&
           leaf_kind_of(namer, stack) != LEAF_USER;
}

/* A run of frames in one stripped library says no more than one of them. */
static bool continues_unnamed(const Profile *profile, StackId caller, FrameId id)
{
    const Frame *frame = &profile->frames->frames[id];
    return profile->stacks[caller].frame == id && frame_is_unnamed(frame) &&
           frame->kind != FRAME_OTHER;
}

static StackId marker_stack(Profile *profile, const char *marker)
{
    return profile_stack(profile, 0, frames_intern(profile->frames, NULL, marker, FRAME_MARKER));
}

static uint64_t hash_frames(const StackNamer *namer, StackId stack)
{
    uint64_t hash = namer->seed;
    for (const Stack *stacks = namer->profile->stacks; stack; stack = stacks[stack].caller)
        hash = XXH3_64bits_withSeed(&stacks[stack].frame, sizeof(FrameId), hash);
    return hash;
}

static Error *name_stack(StackNamer *namer, Cursor addresses, const Event *event, NamedStack *named)
{
    Profile *profile = namer->profile;
    size_t pointer_size = namer->stream->file.header.pointer_size;
    size_t depth = cursor_left(&addresses) / pointer_size;
    if (depth > MAX_STACK_DEPTH)
        return error_new(ERROR_LIMIT,
                         "the event at offset %" PRIu64 " has %zu frames; the limit is %d",
                         cursor_offset(&event->payload), depth, MAX_STACK_DEPTH);
    named->pid = event->thread->pid;
    named->valid = ALL_TIME;
    named->cut = namer->from_runtime && depth == RUNTIME_STACK_LIMIT;

    bool raw = profile->options.raw, in_poll = false;
    StackId stack = named->cut && !raw ? marker_stack(profile, CUT_STACK_MARKER) : 0;
    while (depth-- > 0) {
        Cursor in = cursor_over(addresses.at + depth * pointer_size, pointer_size, 0);
        uint64_t value = pointer_size == 8 ? cursor_u64(&in) : cursor_u32(&in);
        const NamedAddress *address = name_address(namer, named->pid, value, event->time_ns);
        period_narrow(&named->valid, address->valid);
        /* Only the runtime's sampler stops threads in the poll; the kernel sees what they do there.
         */
        in_poll |= address->frame == 0 && namer->from_runtime;
        if (!in_poll && address->frame &&
            (raw || !continues_unnamed(profile, stack, address->frame)))
            stack = profile_stack_at(profile, stack, address->frame, address->site);
    }
    named->leaf = in_poll ? LEAF_BUSY : leaf_kind_of(namer, stack);
    if (!raw && !in_poll && ends_in_stub(namer, stack))
        stack = profile->stacks[stack].caller;
    named->stack = stack || raw ? stack : marker_stack(profile, NO_STACK_MARKER);
    named->methods = profile->options.lines ? hash_frames(namer, named->stack) : named->stack;
    return profile_check(profile);
}

static inline bool holds_for(const NamedStack *named, const Event *event)
{
    return named->pid == event->thread->pid && period_contains(named->valid, event->time_ns);
}

Error *stack_namer_find(StackNamer *namer, const Event *event, const NamedStack **ret)
{
    TraceStack *stack = events_stack(namer->stream, event);
    if (stack && stack->memo) {
        *ret = &g_array_index(namer->stacks, NamedStack, stack->memo - 1);
        if (holds_for(*ret, event))
            return NULL;
    }
    Cursor addresses = stack ? events_addresses(namer->stream, stack) : cursor_over(NULL, 0, 0);
    namer->bytes_examined += cursor_left(&addresses);
    if (namer->bytes_examined / MAX_REREADS > namer->stream->file.input->size)
        return error_new(ERROR_LIMIT,
                         "the stacks change meaning so often that by offset %" PRIu64
                         " naming them has passed the limit of %d times the file's size",
                         cursor_offset(&event->payload), MAX_REREADS);
    uint64_t key = XXH3_64bits_withSeed(addresses.at, cursor_left(&addresses), namer->seed);
    uint32_t fresh = namer->stacks->len + 1;
    uint32_t identity =
        idmap_intern(&namer->stack_index, (event->thread->pid * namer->seed) ^ key, fresh);
    if (identity == fresh) {
        if (fresh > MAX_STACKS)
            return error_new(ERROR_LIMIT, "the nettrace is past the limit of %d distinct stacks",
                             MAX_STACKS);
        g_array_set_size(namer->stacks, fresh);
    }
    if (stack)
        stack->memo = identity;

    NamedStack *named = &g_array_index(namer->stacks, NamedStack, identity - 1);
    named->identity = identity;
    *ret = named;
    return holds_for(named, event) ? NULL : name_stack(namer, addresses, event, named);
}
