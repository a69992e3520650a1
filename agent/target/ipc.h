/*
 * Messages of the .NET diagnostics protocol (ipc-protocol.md in dotnet/diagnostics). Unless said
 * otherwise, every runtime since Core 3.1 knows these commands.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/spec/spec.h"

enum { IPC_HEADER_BYTES = 20 };

/** Any command, from its set, its id and its payload. */
GByteArray *ipc_message(uint8_t set, uint8_t command, const GByteArray *payload);
void ipc_append_string(GByteArray *out, const char *text);

/* Whether a session ends with a list of all code, which names the addresses in its stacks. */
typedef enum { WITHOUT_RUNDOWN, WITH_RUNDOWN } Rundown;

/** Starts a session. Its trace follows the reply on the connection. */
GByteArray *ipc_start_tracing(const Provider *providers, uint32_t buffer_mib, Rundown rundown);

/**
 * Commands that start a session as cheap as a runtime allows, to be tried in order: with only
 * `runtime_ids` (uint32_t) of its own events since .NET 10, and without stacks since .NET 9.
 */
GPtrArray *ipc_start_watching(const Provider *providers, uint32_t buffer_mib,
                              const GArray *runtime_ids);

GByteArray *ipc_stop_tracing(uint64_t session_id);

/** Changes nothing. Every runtime answers it, if only with a refusal. */
GByteArray *ipc_ping(void);

/* The first is known since .NET 7, and says why it failed. */
typedef enum { DUMP_WITH_MESSAGE = 0x03, DUMP_PLAIN = 0x01 } DumpCommand;

/** The process is paused until the reply. `path` is as it sees it. */
GByteArray *ipc_dump(DumpCommand command, const char *path, DumpType type);

/** How long the reply is, from its first IPC_HEADER_BYTES. */
Error *ipc_reply_size(Cursor reply, size_t *ret);

/** Reads a whole reply to either tracing command. */
Error *ipc_reply_session(Cursor reply, uint64_t *ret_session_id);

/** Reads a reply that is only a result code, which is 0 for success. */
Error *ipc_reply_code(Cursor reply, uint32_t *ret);

bool ipc_reply_is_unknown_command(Cursor reply);
Error *ipc_reply_dump(Cursor reply);
