#include "lib/dumps/threads.h"

#include <inttypes.h>
#include <string.h>

#include "lib/dumps/object_types.h"
#include "lib/heap/names.h"

enum { MAX_FRAMES = 1000, MAX_INNER_EXCEPTIONS = 10, MAX_MESSAGE_UNITS = 4096 };
enum { ALL_FRAMES = 0xf, STRING_LENGTH = 8, STRING_TEXT = 12 };

#define REQUEST_RUNTIME_FRAME 0xf0000000

/* A frame of the runtime's own can stand for a method too, such as a P/Invoke. 0 for any other. */
static uint64_t find_method(const Dac *dac, Com *walk, bool *ret_is_runtimes)
{
    _Alignas(16) uint8_t context[CONTEXT_BYTES];
    uint64_t frame = 0, instruction = 0, method = 0;
    uint32_t size = 0;
    COM_CALL(walk, STACK_WALK_REQUEST, REQUEST_RUNTIME_FRAME, 0, 0, sizeof(frame), AT(frame));
    *ret_is_runtimes = frame != 0;
    if (frame)
        return COM_WORKS(dac->sos, SOS_METHOD_OF_FRAME, frame, AT(method)) ? method : 0;
    if (COM_CALL(walk, STACK_WALK_CONTEXT, CONTEXT_CONTENT, CONTEXT_BYTES, AT(size), AT(context)))
        return 0;
    memcpy(&instruction, context + CONTEXT_INSTRUCTION, sizeof(instruction));
    return COM_WORKS(dac->sos, SOS_METHOD_AT, instruction, AT(method)) ? method : 0;
}

/*
 * Managed code calls some native code, such as the allocator, without leaving a frame. The library
 * cannot unwind from there, and skips to the next of the runtime's frames without an error.
 */
static bool may_skip_methods(const Dac *dac, const SosThread *thread, Com *walk)
{
    bool is_runtimes = false;
    return thread->is_cooperative && (!find_method(dac, walk, &is_runtimes) || is_runtimes);
}

static json_t *read_stack(const Dac *dac, const SosThread *thread)
{
    json_t *stack = json_array();
    g_autoptr(Com) task = NULL;
    g_autoptr(Com) walk = NULL;
    COM_CALL(dac->process, PROCESS_TASK, thread->tid, AT(task));
    int32_t result = COM_CALL(task, TASK_STACK_WALK, ALL_FRAMES, AT(walk));
    if (may_skip_methods(dac, thread, walk))
        json_array_append_new(stack, json_string("[native code, whose callers may be missing]"));
    uint64_t announced = 0; /* by the runtime's frames just before, which repeat it */
    for (int frames = 0; result == COM_OK && frames < MAX_FRAMES; frames++) {
        bool is_runtimes = false;
        uint64_t method = find_method(dac, walk, &is_runtimes);
        if (method && method != announced) {
            g_autofree char *name = dac_short_name(dac, SOS_METHOD_NAME, method);
            json_array_append_new(stack, json_text(name ?: "[a method without a name]"));
        }
        announced = is_runtimes ? method ?: announced : 0;
        result = COM_CALL(walk, STACK_WALK_NEXT, 0);
    }
    if (result <= COM_OK)
        json_array_append_new(
            stack, json_string(result ? "[the rest cannot be read]" : "[the rest is left out]"));
    return stack;
}

static json_t *read_string(const Core *core, uint64_t address)
{
    uint16_t units[MAX_MESSAGE_UNITS];
    uint32_t length = 0;
    if (!address || !core_read(core, address + STRING_LENGTH, &length, sizeof(length)))
        return json_null();
    size_t size = MIN(length, MAX_MESSAGE_UNITS) * sizeof(*units);
    g_autofree char *text =
        dac_text(units, core_read(core, address + STRING_TEXT, units, size) / sizeof(*units));
    return json_text(text);
}

static void add_exception(const Dac *dac, uint64_t object, json_t *holder)
{
    const char *member = "exception";
    for (int depth = 0; object && depth < MAX_INNER_EXCEPTIONS; depth++) {
        SosException about = {0};
        COM_CALL(dac->sos2, SOS2_EXCEPTION, object, AT(about));
        g_autofree char *name =
            dac_short_name(dac, SOS_TYPE_NAME, core_word(dac->core, object) & TYPE_ADDRESS_MASK);
        g_autofree char *type = heap_name_from_runtime(name ?: "UNKNOWN");
        json_t *exception = json_pack("{so so}", "type", json_text(type), "message",
                                      read_string(dac->core, about.message));
        json_object_set_new(holder, member, exception);
        holder = exception;
        member = "inner";
        object = about.inner;
    }
}

Error *dump_threads_read(const Dac *dac, json_t *answer)
{
    g_autoptr(GArray) threads = NULL;
    TRY(dac_list_threads(dac, &threads));
    json_t *rows = json_array();
    for (uint32_t i = 0; i < threads->len; i++) {
        const SosThread *thread = &g_array_index(threads, DacThread, i).about;
        json_t *row = json_pack("{sI sI so}", "tid", (json_int_t)thread->tid, "managed_id",
                                (json_int_t)thread->managed_id, "stack", read_stack(dac, thread));
        if (thread->thrown_handle)
            add_exception(dac, core_word(dac->core, thread->thrown_handle), row);
        json_array_append_new(rows, row);
    }
    json_object_set_new(answer, "threads", rows);
    return NULL;
}
