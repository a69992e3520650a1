/* A core as the data access library wants to see a process: an ICLRDataTarget. */
#pragma once

#include "lib/dumps/com.h"
#include "lib/dumps/core.h"

/* Windows's CONTEXT, in which the library passes registers. */
#if defined(__x86_64__)
enum { CONTEXT_BYTES = 1232, CONTEXT_CONTENT = 0x100003, CONTEXT_INSTRUCTION = 248 };
#elif defined(__aarch64__)
enum { CONTEXT_BYTES = 912, CONTEXT_CONTENT = 0x400003, CONTEXT_INSTRUCTION = 264 };
#endif

typedef struct {
    Com com;
    const Core *core;
    uint64_t runtime_address;

    GArray *numbers_read; /* unless NULL, gets the address of each 32-bit number that is read */
    uint64_t feigned_at;  /* unless 0, the number there reads as */
    uint32_t feigned;
} DacTarget;

void dac_target_init(DacTarget *target, const Core *core, uint64_t runtime_address);
