/*
 * A diagnostic port. Each runtime that has it in DOTNET_DiagnosticPorts connects as it starts, and
 * runs no managed code until it is resumed, even when nobody listens any more. Sessions still go
 * through the runtime's own socket. Not thread-safe.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

typedef struct Port Port;

Error *port_open(Port **ret);

/** Closes this process's connections. The socket stays, for the process that shares it. */
void port_free(Port *port);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Port, port_free)

const char *port_path(const Port *port);
int port_listener(const Port *port);
void port_remove(const Port *port);

/** Appends, as struct pollfd, what port_serve waits for. */
void port_watch(const Port *port, GArray *watched);

/** Tells whether the runtime is to be held until port_resume. */
typedef bool RuntimeHandler(void *context, pid_t pid);

/** Takes what has come, without waiting. With no `hold`, every new runtime is resumed at once. */
void port_serve(Port *port, RuntimeHandler *hold, void *context);

/** Does nothing unless the process's runtime is held. */
void port_resume(Port *port, pid_t pid);
