/* What `record` shows on stderr as a capture goes on. */
#pragma once

#include "agent/capture/runner.h"
#include "agent/target/process.h"

typedef struct {
    const CaptureSpec *spec;
    const Process *process;
    bool live; /* it keeps a line of progress up to date */
    bool announced;
    CapturePhase phase; /* the one last shown */
} RecordDisplay;

/** For CaptureRequest.progress, with a RecordDisplay for its context. */
void record_show_progress(void *context, CapturePhase phase, int64_t elapsed_ms, uint64_t bytes);

/** Takes the line of progress off a terminal. */
void record_erase_progress(void);

/** Whether stderr takes a line now. A paused terminal or a full pipe must not hold up a capture. */
bool record_can_print(void);

char *record_word_duration(const CaptureSpec *spec);

/** Whether the spec has a ring, and neither commands nor conditions to cut it. */
bool record_only_fills_ring(const CaptureSpec *spec);

/* Each says how to drive such a capture. */
void record_explain_manual(const CaptureSpec *spec);
void record_explain_ring(const CaptureSpec *spec);
