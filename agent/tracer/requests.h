/* Carries out the agent's requests, for one capture at a time and on one thread at a time. */
#pragma once

#include "agent/tracer/clr.h"

typedef struct {
    TracerRequest head;
    uint32_t offsets[TRACER_MAX_OFFSETS];
    size_t offset_count;
    int memory_fd;    /* borrowed; or -1 */
    bool at_start_up; /* the runtime is waiting for the library to initialise */
} Request;

typedef struct {
    TracerReply head;
    _Alignas(uint32_t) char data[TRACER_MESSAGE_BYTES - sizeof(TracerReply)];
    size_t data_bytes;
} Answer;

void request_answer(const Request *request, Answer *answer);

void answer_refuse(Answer *answer, const char *reason);

/** Ends any capture, and gives all methods their original code. Returns NULL, or what failed. */
const char *request_end_capture(void);
