#include "agent/target/ipc.h"

#include "lib/dotnet/encoder.h"
#include "lib/dotnet/payload.h"

static const char magic[14] = "DOTNET_IPC_V1";

enum { SET_DUMP = 0x01, SET_EVENTPIPE = 0x02, SET_PROCESS = 0x04, SET_SERVER = 0xff };
enum { STOP_TRACING = 0x01, COLLECT_TRACING_2 = 0x03, REPLY_OK = 0x00, REPLY_ERROR = 0xff };
enum { COLLECT_TRACING_3 = 0x04, COLLECT_TRACING_5 = 0x06, SESSION_STREAMING = 0 };
enum { PROCESS_INFO = 0x00, FORMAT_NETTRACE = 1 };

#define UNKNOWN_COMMAND 0x80131385

static const struct {
    uint32_t code;
    const char *meaning;
} refusals[] = {
    {0x80004005, "it cannot open another trace session; it allows 64 at once"},
    {0x8007000e, "it is out of memory"},
    {0x80131384, "it found the request malformed"},
    {UNKNOWN_COMMAND, "it does not know the command"},
    {0x80131386, "it speaks another version of the protocol"},
};

GByteArray *ipc_message(uint8_t set, uint8_t command, const GByteArray *payload)
{
    g_assert(IPC_HEADER_BYTES + payload->len <= UINT16_MAX);
    GByteArray *message = g_byte_array_new();
    g_byte_array_append(message, (const uint8_t *)magic, sizeof(magic));
    append_little_endian(message, IPC_HEADER_BYTES + payload->len, 2);
    g_byte_array_append(message, (const uint8_t[]){set, command, 0, 0}, 4);
    return g_byte_array_append(message, payload->data, payload->len);
}

void ipc_append_string(GByteArray *out, const char *text)
{
    g_autoptr(GByteArray) units = g_byte_array_new();
    append_utf16(units, text);
    append_little_endian(out, units->len / 2, 4);
    g_byte_array_append(out, units->data, units->len);
}

/* Lets only these ids through; NULL bars none. */
static void append_event_filter(GByteArray *payload, const GArray *ids)
{
    append_little_endian(payload, ids != NULL, 1);
    append_little_endian(payload, ids ? ids->len : 0, 4);
    for (size_t i = 0; ids && i < ids->len; i++)
        append_little_endian(payload, g_array_index(ids, uint32_t, i), 4);
}

/* The later commands are used only to do without stacks. */
static GByteArray *start_tracing(uint8_t command, const Provider *providers, uint32_t buffer_mib,
                                 Rundown rundown, const GArray *runtime_ids)
{
    g_assert(buffer_mib > 0); /* 0 crashes .NET 6 to 9 */
    size_t count = 0;
    while (providers[count].name)
        count++;

    g_autoptr(GByteArray) payload = g_byte_array_new();
    if (command == COLLECT_TRACING_5)
        append_little_endian(payload, SESSION_STREAMING, 4);
    append_little_endian(payload, buffer_mib, 4);
    append_little_endian(payload, FORMAT_NETTRACE, 4);
    append_little_endian(payload, rundown == WITH_RUNDOWN, command == COLLECT_TRACING_5 ? 8 : 1);
    if (command != COLLECT_TRACING_2)
        append_little_endian(payload, false, 1); /* stacks */
    append_little_endian(payload, count, 4);
    for (size_t i = 0; i < count; i++) {
        append_little_endian(payload, providers[i].keywords, 8);
        append_little_endian(payload, providers[i].level, 4);
        ipc_append_string(payload, providers[i].name);
        if (providers[i].arguments)
            ipc_append_string(payload, providers[i].arguments);
        else
            append_little_endian(payload, 0, 4);
        if (command == COLLECT_TRACING_5)
            append_event_filter(
                payload, strcmp(providers[i].name, PROVIDER_RUNTIME) == 0 ? runtime_ids : NULL);
    }
    return ipc_message(SET_EVENTPIPE, command, payload);
}

GByteArray *ipc_start_tracing(const Provider *providers, uint32_t buffer_mib, Rundown rundown)
{
    return start_tracing(COLLECT_TRACING_2, providers, buffer_mib, rundown, NULL);
}

GPtrArray *ipc_start_watching(const Provider *providers, uint32_t buffer_mib,
                              const GArray *runtime_ids)
{
    static const uint8_t known[] = {COLLECT_TRACING_5, COLLECT_TRACING_3, COLLECT_TRACING_2};
    GPtrArray *commands = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        g_ptr_array_add(
            commands, start_tracing(known[i], providers, buffer_mib, WITHOUT_RUNDOWN, runtime_ids));
    return commands;
}

GByteArray *ipc_stop_tracing(uint64_t session_id)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    append_little_endian(payload, session_id, 8);
    return ipc_message(SET_EVENTPIPE, STOP_TRACING, payload);
}

GByteArray *ipc_ping(void)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    return ipc_message(SET_PROCESS, PROCESS_INFO, payload);
}

GByteArray *ipc_dump(DumpCommand command, const char *path, DumpType type)
{
    g_autoptr(GString) pattern = g_string_new(path);
    g_string_replace(pattern, "%", "%%", 0); /* createdump expands %p and others */
    g_autoptr(GByteArray) payload = g_byte_array_new();
    ipc_append_string(payload, pattern->str);
    append_little_endian(payload, type, 4);
    append_little_endian(payload, 0, 4); /* no logging */
    return ipc_message(SET_DUMP, command, payload);
}

Error *ipc_reply_size(Cursor reply, size_t *ret)
{
    const uint8_t *start = cursor_bytes(&reply, sizeof(magic));
    size_t size = cursor_u16(&reply);
    if (!start || memcmp(start, magic, sizeof(magic)) != 0 || size < IPC_HEADER_BYTES)
        return error_new(ERROR_BAD_DATA, "its answer is not in the diagnostics protocol");
    *ret = size;
    return NULL;
}

static Error *refusal(uint32_t code)
{
    const char *meaning = "it gave no reason";
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
        if (refusals[i].code == code)
            meaning = refusals[i].meaning;
    return error_new(ERROR_FAILED, "the runtime refused with 0x%08x: %s", code, meaning);
}

/* Leaves `reply` after its first value: a refusal's code, or else one of `ok_bytes`. */
static Error *read_answer(Cursor *reply, size_t ok_bytes, bool *ret_refused, uint64_t *ret_value)
{
    cursor_bytes(reply, sizeof(magic) + 2);
    uint8_t set = cursor_u8(reply);
    uint8_t answer = cursor_u8(reply);
    cursor_bytes(reply, 2);
    uint64_t value = cursor_little_endian(reply, answer == REPLY_ERROR ? 4 : ok_bytes);
    if (cursor_failed(reply))
        return cursor_error(reply, "the runtime's answer");
    if (set != SET_SERVER || (answer != REPLY_OK && answer != REPLY_ERROR))
        return error_new(ERROR_BAD_DATA, "the runtime's answer is of the unknown kind %u/%u", set,
                         answer);
    *ret_refused = answer == REPLY_ERROR;
    *ret_value = value;
    return NULL;
}

Error *ipc_reply_session(Cursor reply, uint64_t *ret_session_id)
{
    bool refused = false;
    uint64_t value = 0;
    TRY(read_answer(&reply, 8, &refused, &value));
    if (refused)
        return refusal(value);
    *ret_session_id = value;
    return NULL;
}

Error *ipc_reply_code(Cursor reply, uint32_t *ret)
{
    bool refused = false;
    uint64_t code = 0;
    TRY(read_answer(&reply, 4, &refused, &code));
    *ret = code;
    return refused && !code ? refusal(code) : NULL;
}

bool ipc_reply_is_unknown_command(Cursor reply)
{
    bool refused = false;
    uint64_t code = 0;
    error_free(read_answer(&reply, 4, &refused, &code));
    return refused && code == UNKNOWN_COMMAND;
}

Error *ipc_reply_dump(Cursor reply)
{
    bool refused = false; /* .NET 6 refuses with a code of 0 */
    uint64_t code = 0;
    TRY(read_answer(&reply, 4, &refused, &code));
    if (!refused && code == 0)
        return NULL;
    cursor_bytes(&reply, 4); /* the length of a message, which also ends in a NUL */
    g_autofree char *message = payload_text(&reply);
    if (message && *g_strstrip(g_strdelimit(message, "\r\n", ' ')))
        return error_new(ERROR_FAILED, "the runtime says: %s", message);
    return error_new(ERROR_FAILED, "the runtime failed with 0x%08x", (uint32_t)code);
}
