/* The tests behind verdicts. Pure functions of numbers. */
#pragma once

#include <stddef.h>

/* One method's share in each of a side's units of evidence. */
typedef struct {
    double count, mean;
    double variance; /* between the units; 0 for a single one */
    double noise;    /* how much of that a unit would show by sampling alone */
} Spread;

/* A difference of means, in standard errors. */
typedef struct {
    double t, freedom;
} Difference;

/** A side with fewer units than this shows no spread of its own worth trusting. */
enum { UNITS_FOR_SPREAD = 3 };

/** Count, mean and variance of `values`. */
Spread spread_of(const double *values, size_t count);

/**
 * Welch's test of `test` minus `base`. A side with too few units for a spread, such as a canary, is
 * judged against the other's. No variance counts as less than its side's noise.
 */
Difference difference_of(Spread base, Spread test);

/** The two-sided p-value, by Student's distribution. */
double difference_p(Difference difference);

/**
 * Benjamini and Hochberg's procedure: p-values up to the result are discoveries, of which `rate`
 * are expected to be false. Sorts `p_values`.
 */
double discovery_cutoff(double *p_values, size_t count, double rate);

/** Sorts `values`, of which there must be some. */
double median_of(double *values, size_t count);

/** A standard deviation that outliers do not sway. Overwrites `values`. */
double robust_deviation(double *values, size_t count, double median);
