/* A program's own figures, in Prometheus's text format. Safe in any thread. */
#pragma once

#include "lib/base/json.h"

#define METRICS_MEDIA_TYPE "text/plain; version=0.0.4; charset=utf-8"

typedef struct {
    const char *name; /* a counter's ends in _total; any other is a gauge */
    const char *help;
    const char *labels[2]; /* names; NULL where there are fewer */
} Meter;

/** `values` are of the meter's labels, and must be few: never text that a client chose. */
void meter_add(const Meter *meter, double amount, const char *const values[2]);
void meter_set(const Meter *meter, double amount, const char *const values[2]);
#define LABELLED(...) ((const char *const[2]){__VA_ARGS__})
#define UNLABELLED LABELLED(NULL)

/** Forgets every series of a gauge. */
void meter_clear(const Meter *meter);

/** All that has been set so far, with the process's CPU time, memory and descriptors. */
GBytes *metrics_text(void);
