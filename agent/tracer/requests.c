#include "agent/tracer/requests.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/tracer/metadata.h"
#include "agent/tracer/rejit.h"
#include "agent/tracer/tree.h"

enum { MODULE_WAIT_MS = 50, OLDEST_RUNTIME = 8, WIDEST_PAGE_BYTES = 64 * 1024 };

static struct {
    TracerMemory *memory; /* NULL between captures */
    bool is_tree;
    size_t counters_used;
} capture;

static void add_data(Answer *answer, const void *data, size_t size)
{
    memcpy(answer->data + answer->data_bytes, data, size);
    answer->data_bytes += size;
}

void answer_refuse(Answer *answer, const char *reason)
{
    answer->head = (TracerReply){TRACER_REFUSED};
    answer->data_bytes = 0;
    add_data(answer, reason, strlen(reason));
}

static const char *start(const Request *request)
{
    uint16_t major = 0;
    CLR_CALL(clr_info, INFO_RUNTIME, NULL, NULL, &major);
    if (major < OLDEST_RUNTIME)
        return "counting needs .NET 8 or later";
    bool is_tree = request->head.flags & TRACER_TREE;
    if (capture.memory || (is_tree && !request->at_start_up))
        return "a call tree can begin only with its process";
    if (lseek(request->memory_fd, 0, SEEK_END) != sizeof(TracerMemory))
        return "the process could not take the memory for counts";
    TracerMemory *memory =
        mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_SHARED, request->memory_fd, 0);
    if (memory == MAP_FAILED)
        return "the process could not map the memory for counts";
    capture.memory = memory;
    capture.is_tree = is_tree;
    capture.counters_used = 0;
    modules_watch(request->head.flags & TRACER_HOLD_LOADS, &memory->counters[TRACER_LATE_COUNTER]);
    if (!request->at_start_up)
        modules_add_present();
    return is_tree ? tree_start(memory, request->head.flags) : NULL;
}

static const char *tell_next_module(Answer *answer)
{
    answer->head.value = modules_next(MODULE_WAIT_MS);
    const Module *module = modules_get(answer->head.value);
    if (module) {
        answer->head.flags = module->flags & MODULE_COLLECTIBLE ? TRACER_MODULE_COLLECTIBLE : 0;
        add_data(answer, module->name, strlen(module->name) + 1);
        add_data(answer, module->path, strlen(module->path) + 1);
    }
    return NULL;
}

static const char *list_methods(const Module *module, Token token, Answer *answer)
{
    AUTO_CLR metadata = metadata_open(module->id);
    if (!metadata)
        return "the runtime would not open its metadata";
    metadata_read_mvid(metadata, answer->head.mvid);
    for (token = token ?: FIRST_METHOD_TOKEN; metadata_has_token(metadata, token); token++) {
        Name name;
        name.length = 0;
        if (!metadata_name_method(metadata, token, &name))
            continue;
        if (sizeof(TracerMethod) + name.length > sizeof(answer->data) - answer->data_bytes) {
            answer->head.value = token;
            break;
        }
        add_data(answer, &(TracerMethod){token, name.length}, sizeof(TracerMethod));
        add_data(answer, name.bytes, name.length);
    }
    return NULL;
}

static const char *choose(Module *module, const Request *request)
{
    const TracerRequest *head = &request->head;
    size_t end = head->counter + request->offset_count;
    if (head->counter < TRACER_FIRST_COUNTER || !request->offset_count || end > TRACER_MAX_COUNTERS)
        return "there is no counter left for it";
    if (end > capture.counters_used)
        capture.counters_used = end;
    if (!capture.is_tree)
        return rejit_prepare(module, head->token, request->offsets, request->offset_count,
                             &capture.memory->counters[head->counter], head->counter);
    const uint8_t *body = NULL;
    if (CLR_CALL(clr_info, INFO_IL_BODY, module->id, head->token, &body, NULL) < 0)
        return "it has no IL";
    return tree_choose(module->id, head->token, head->counter) ? NULL
                                                               : "the process is out of memory";
}

static const char *stop(Answer *answer)
{
    uint32_t *ids = (uint32_t *)answer->data;
    answer->data_bytes =
        rejit_list_failures(ids, sizeof(answer->data) / sizeof(*ids)) * sizeof(*ids);
    return request_end_capture();
}

static const char *dispatch(const Request *request, Answer *answer)
{
    if (request->head.version != TRACER_VERSION)
        return "it has the library of another version of fleetprof loaded, until it restarts";
    if (request->head.verb == TRACER_START)
        return start(request);
    if (!capture.memory)
        return "no capture is running";
    Module *module = modules_get(request->head.module);
    switch (request->head.verb) {
    case TRACER_NEXT_MODULE:
        return tell_next_module(answer);
    case TRACER_LIST:
    case TRACER_CHOOSE:
        if (!module || module->unloaded || (module->flags & MODULE_COLLECTIBLE))
            return "its assembly can be unloaded";
        if (request->head.verb == TRACER_LIST)
            return list_methods(module, request->head.token, answer);
        const char *refusal = choose(module, request);
        if (!refusal)
            module->has_chosen = true;
        return refusal;
    case TRACER_APPLY:
        return capture.is_tree ? NULL : rejit_apply();
    case TRACER_STOP:
        return stop(answer);
    default:
        return "the request is unknown";
    }
}

void request_answer(const Request *request, Answer *answer)
{
    answer->head = (TracerReply){TRACER_OK};
    answer->data_bytes = 0;
    const char *refusal = dispatch(request, answer);
    if (refusal)
        answer_refuse(answer, refusal);
}

/*
 * A call that is under way may count on for ever, so the counters' addresses stay valid. They get
 * fresh pages, which cost nothing until they are touched.
 */
static void retire_counters(void)
{
    size_t pages =
        (capture.counters_used * sizeof(uint64_t) + WIDEST_PAGE_BYTES - 1) / WIDEST_PAGE_BYTES;
    size_t kept = pages * WIDEST_PAGE_BYTES;
    munmap((char *)capture.memory + kept, sizeof(TracerMemory) - kept);
    /* Moved into place, since a mapping that fails there would leave a hole. */
    void *fresh = mmap(NULL, kept, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh != MAP_FAILED &&
        mremap(fresh, kept, kept, MREMAP_MAYMOVE | MREMAP_FIXED, capture.memory) == MAP_FAILED)
        munmap(fresh, kept);
}

const char *request_end_capture(void)
{
    tree_stop();
    modules_forget();
    const char *failure = rejit_revert();
    if (capture.memory && !capture.is_tree)
        retire_counters();
    capture.memory = NULL;
    return failure;
}
