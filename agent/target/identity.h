/* What a process is: the text of its labels, from /proc and from its own files. */
#pragma once

#include "agent/target/procfs.h"
#include "lib/base/json.h"

/** Sets `pid`, `process`, `service`, `version` and, for .NET, `runtime`. Tells whether it is. */
bool identify_program(const Proc *proc, json_t *labels);

/** Overrides `service` and `version` from OpenTelemetry's variables. `environment` may be NULL. */
void identify_service(const GString *environment, json_t *labels);

/** Sets `container` and `unit` from a `cgroup` file, and tells whether it is a Kubernetes pod's. */
bool identify_cgroup(const char *cgroups, json_t *labels);

/** Sets `pod` and `namespace` from the files that Kubernetes gives a container. */
void identify_pod(const Proc *proc, json_t *labels);
