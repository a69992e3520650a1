/* The sample service for a machine without .NET: it prices made-up orders until it is stopped. */
#include <stdlib.h>
#include <unistd.h>

/* So that each function shows under its own name. */
#define SEPARATE __attribute__((noinline))

enum { PRODUCTS = 400, BASKET_LINES = 15, PAUSE_US = 1000 };

/* Tries every combination of products for a bundle: the planted hot spot. */
SEPARATE static long best_discount(const long *basket)
{
    long best = 0;
    for (int bundle = 1; bundle < 1 << BASKET_LINES; bundle++) {
        long cents = 0;
        for (int line = 0; line < BASKET_LINES; line++)
            cents += (bundle >> line & 1) * basket[line];
        if (cents % 100 == 0 && cents / 10 > best)
            best = cents / 10;
    }
    return best;
}

static long price_of(unsigned product)
{
    return 199 + product % PRODUCTS * 37 % 5000;
}

SEPARATE static long price_order(unsigned order)
{
    long basket[BASKET_LINES], cents = 0;
    for (unsigned line = 0; line < BASKET_LINES; line++)
        cents += basket[line] = price_of(order + line * 31);
    return cents - best_discount(basket);
}

static int compare_prices(const void *a, const void *b)
{
    return (int)(*(const long *)a - *(const long *)b);
}

SEPARATE static long median_price(unsigned order)
{
    long prices[4 * PRODUCTS];
    for (unsigned i = 0; i < 4 * PRODUCTS; i++)
        prices[i] = price_of(order + i * i);
    qsort(prices, sizeof(prices) / sizeof(*prices), sizeof(*prices), compare_prices);
    return prices[sizeof(prices) / sizeof(*prices) / 2];
}

int main(void)
{
    static volatile long takings;
    for (unsigned order = 0;; order++) {
        takings += price_order(order) - median_price(order);
        usleep(PAUSE_US);
    }
}
