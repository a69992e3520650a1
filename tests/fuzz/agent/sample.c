/* A target chooses its registers, its stack and its code. They are read as a record and as code. */
#include <unistd.h>

#include "agent/sampler/arch.h"
#include "agent/sampler/tracefs.h"
#include "agent/sampler/unwind.h"
#include "tests/fuzz/fuzz.h"

static void unwind_as_record(Cursor in)
{
    g_autofree Record *record = record_decode(in);
    if (!record || record->kind != RECORD_SAMPLE)
        return;
    g_autoptr(Mappings) mappings = mappings_new(NULL);
    mappings_add(mappings, &(MappedFile){1, INT64_MAX, .path = ""});
    CodeSpace code = {getpid(), mappings};
    Unwinder *unwinder = unwinder_new(&code);
    Unwound stack;
    unwind(unwinder, record->sample, 0, &stack);
    unwinder_free(unwinder);
}

static void read_as_tracepoint(Cursor in)
{
    g_autofree char *format = g_strndup((const char *)in.at, cursor_left(&in));
    g_autoptr(Tracepoint) point = NULL;
    g_autoptr(Error) error = tracepoint_parse(format, &point);
    for (uint32_t i = 0; !error && i < point->fields->len; i++)
        g_free(tracepoint_text(&g_array_index(point->fields, TracepointField, i), in));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Cursor in = cursor_over(data, size, 0);
    unwind_as_record(in);
    read_as_tracepoint(in);

    CodeSample code = {.offset = size, .interrupted = true};
    memcpy(&code, in.at, MIN(size, offsetof(CodeSample, offset)));
    arch_frame_shape(&code);
    arch_follows_call(code.around);
    return 0;
}
