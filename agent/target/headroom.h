/* How much memory a process takes, and how much more it could take without being killed. */
#pragma once

#include "agent/target/procfs.h"

typedef struct {
    uint64_t private_bytes; /* resident or swapped, and no file's: an upper bound on its heap */
    uint64_t writable_bytes, readable_bytes; /* mapped */
} Footprint;

Footprint footprint_read(const Proc *proc);

/* The tightest of the limits on a process. File caches count as free, and tmpfs as used. */
typedef struct {
    uint64_t limit_bytes, free_bytes;
    bool is_cgroup; /* otherwise the host's */
} MemoryRoom;

/** A figure that cannot be read is above INT64_MAX. */
MemoryRoom memory_room_of_host(void);

/** The host's room, or that of the process's cgroup or one above it. */
MemoryRoom memory_room_read(const Proc *proc);

/** Narrows `room` by the cgroup whose open `directory` this is, and by those above it. */
void memory_room_narrow(MemoryRoom *room, int directory);

/** Where a `cgroup` file's memory cgroup is among the mounts of a `mountinfo` file; or NULL. */
char *memory_cgroup_path(const char *cgroups, const char *mounts);

typedef struct {
    uint64_t free_bytes; /* UINT64_MAX when the file system does not say */
    bool is_memory;
    dev_t device;
} DiskRoom;

DiskRoom disk_room_read(int fd);
