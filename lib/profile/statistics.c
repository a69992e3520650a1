#include "lib/profile/statistics.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_FRACTION_TERMS = 2000 };

/* A normal distribution's standard deviation, in median absolute deviations. */
#define DEVIATIONS_PER_MAD 1.4826

Spread spread_of(const double *values, size_t count)
{
    Spread spread = {.count = (double)count};
    for (size_t i = 0; i < count; i++)
        spread.mean += values[i] / spread.count;
    for (size_t i = 0; count > 1 && i < count; i++)
        spread.variance += pow(values[i] - spread.mean, 2) / (spread.count - 1);
    return spread;
}

static Difference borrowing_spread(double change, Spread few, Spread many)
{
    double freedom = few.count + many.count - 2;
    double pooled = ((few.count - 1) * few.variance + (many.count - 1) * many.variance) / freedom;
    double variance = fmax(pooled, many.noise);
    /* A canary that was watched for less time is noisier than its peers. */
    double own_variance = variance + fmax(0, few.noise - many.noise);
    return (Difference){change / sqrt(own_variance / few.count + variance / many.count), freedom};
}

Difference difference_of(Spread base, Spread test)
{
    double change = test.mean - base.mean;
    if (change == 0 || base.count < 1 || test.count < 1 || base.count + test.count < 3)
        return (Difference){0, 1};
    if (test.count < UNITS_FOR_SPREAD && test.count <= base.count)
        return borrowing_spread(change, test, base);
    if (base.count < UNITS_FOR_SPREAD)
        return borrowing_spread(change, base, test);

    double of_base = fmax(base.variance, base.noise) / base.count;
    double of_test = fmax(test.variance, test.noise) / test.count;
    double base_part = of_base + of_test > 0 ? of_base / (of_base + of_test) : 0.5;
    return (Difference){
        change / sqrt(of_base + of_test),
        1 / (pow(base_part, 2) / (base.count - 1) + pow(1 - base_part, 2) / (test.count - 1)),
    };
}

static double log_gamma(double x)
{
    int sign;
    return lgamma_r(x, &sign);
}

/* I_x(a, b) by its continued fraction (DLMF 8.17.22), which is quick for x under the mean. */
static double incomplete_beta(double x, double a, double b)
{
    double fraction = 1, numerators = 1, denominators = 0;
    for (int i = 1; i <= MAX_FRACTION_TERMS; i++) {
        double m = floor(i / 2.0);
        double term = x * (i % 2 ? -(a + m) * (a + b + m) : m * (b - m)) / ((a + i - 1) * (a + i));
        denominators = 1 / (1 + term * denominators);
        numerators = 1 + term / numerators;
        fraction *= numerators * denominators;
        if (fabs(numerators * denominators - 1) < 1e-13)
            break;
    }
    double log_beta = log_gamma(a) + log_gamma(b) - log_gamma(a + b);
    return exp(a * log(x) + b * log1p(-x) - log_beta) / (a * fraction);
}

double difference_p(Difference difference)
{
    double a = difference.freedom / 2, b = 0.5;
    double x = difference.freedom / (difference.freedom + difference.t * difference.t);
    if (!(x < 1))
        return 1;
    if (x == 0)
        return 0;
    return x < (a + 1) / (a + b + 2) ? incomplete_beta(x, a, b) : 1 - incomplete_beta(1 - x, b, a);
}

static int compare_numbers(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

double discovery_cutoff(double *p_values, size_t count, double rate)
{
    if (count == 0)
        return rate;
    qsort(p_values, count, sizeof(double), compare_numbers);
    size_t rank = count;
    while (rank > 1 && p_values[rank - 1] > rate * (double)rank / (double)count)
        rank--;
    return rate * (double)rank / (double)count;
}

double median_of(double *values, size_t count)
{
    qsort(values, count, sizeof(double), compare_numbers);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double robust_deviation(double *values, size_t count, double median)
{
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - median);
    return DEVIATIONS_PER_MAD * median_of(values, count);
}
