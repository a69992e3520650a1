/*
 * What the kernel engine writes, beside the events of agent_events.h. Processes are numbered as the
 * host does it, and threads as their process does.
 */
#pragma once

/**
 * Processes, mappings and symbols, as TraceEvent reads them. The mapping of a file that may have
 * DWARF lines ends with two more varints, which other writers omit: its device and its inode.
 */
#define UNIVERSAL_SYSTEM "Universal.System"

/**
 * `cpu` is a sample, whose Value counts the header's intervals. `cswitch` ends a wait, whose Value
 * is its length; a second varint, which other writers omit, is the part spent waiting for a CPU.
 */
#define UNIVERSAL_EVENTS "Universal.Events"

/** The events of --kernel-events. A tracepoint's is named GROUP:EVENT. */
#define KERNEL_PROVIDER "Linux-Kernel"

/** The module of made-up addresses, whose symbols are markers. */
#define MARKER_MODULE "[fleetprof]"

/** Code that the runtime generated and that is no method: it only passes calls on. */
#define STUB_MARKER "[stub]"

/*
 * Native memory, each with the fields UInt64 Address and UInt64 Bytes. An allocation at address 0
 * went to an unknown place. A free of 0 bytes is of the whole block at the address. A fault event
 * stands for as many bytes of page faults.
 */
#define AGENT_EVENT_NATIVE_ALLOC "NativeAlloc"
#define AGENT_EVENT_NATIVE_FREE "NativeFree"
#define AGENT_EVENT_NATIVE_FAULTS "NativeFaults"
