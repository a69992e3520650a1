#include "lib/spec/expression.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

#include "lib/base/units.h"

enum {
    STEPS_BETWEEN_CHECKS = 128, /* one step may scan the whole text */
    MAX_MATCH_MS = 20,
    MAX_CREDIT_MS = 200,
    REST_PER_WORK = 4, /* which leaves a fifth of a core */
    MAX_HEAP_KIB = 4096,
};

struct Expression {
    pcre2_code *code;
    bool has_anchors;
};

struct Searcher {
    const Expression *expression;
    pcre2_match_context *context;
    pcre2_match_data *data;
    int64_t credit_ns, credited_at_ns;

    /* Of the match that is under way. Most end before the first check, and read no clock. */
    uint64_t steps;
    int64_t first_check_ns, spent_ns;
};

Error *expression_compile(const char *pattern, const char **ret_fault, Expression **ret)
{
    int code = 0;
    size_t offset = 0;
    pcre2_code *compiled = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                         PCRE2_UTF | PCRE2_CASELESS | PCRE2_DOTALL |
                                             PCRE2_AUTO_CALLOUT | PCRE2_NEVER_BACKSLASH_C,
                                         &code, &offset, NULL);
    if (!compiled) {
        PCRE2_UCHAR message[256] = "";
        pcre2_get_error_message(code, message, sizeof(message));
        *ret_fault = pattern + MIN(offset, strlen(pattern));
        return error_new(ERROR_MISUSE, "%s", (char *)message);
    }
    *ret = g_memdup2(&(Expression){compiled, strpbrk(pattern, "^$") != NULL}, sizeof(Expression));
    return NULL;
}

void expression_free(Expression *expression)
{
    if (expression)
        pcre2_code_free(expression->code);
    g_free(expression);
}

bool expression_has_anchors(const Expression *expression)
{
    return expression->has_anchors;
}

static void earn_credit(Searcher *searcher)
{
    int64_t now_ns = monotonic_ns();
    searcher->credit_ns =
        MIN(searcher->credit_ns + (now_ns - searcher->credited_at_ns) / REST_PER_WORK,
            MAX_CREDIT_MS * NS_PER_MS);
    searcher->credited_at_ns = now_ns;
}

static int take_step(pcre2_callout_block *unused, void *context)
{
    Searcher *searcher = context;
    if (++searcher->steps % STEPS_BETWEEN_CHECKS != 0)
        return 0;
    if (searcher->steps == STEPS_BETWEEN_CHECKS) {
        earn_credit(searcher);
        searcher->first_check_ns = thread_cpu_ns();
    } else {
        searcher->spent_ns = thread_cpu_ns() - searcher->first_check_ns;
    }
    return searcher->spent_ns < MIN(searcher->credit_ns, MAX_MATCH_MS * NS_PER_MS)
               ? 0
               : PCRE2_ERROR_CALLOUT;
}

Searcher *searcher_new(const Expression *expression)
{
    Searcher *searcher = g_new(Searcher, 1);
    *searcher =
        (Searcher){expression, pcre2_match_context_create(NULL), pcre2_match_data_create(1, NULL),
                   MAX_CREDIT_MS * NS_PER_MS, monotonic_ns()};
    g_assert(searcher->context && searcher->data);
    pcre2_set_callout(searcher->context, take_step, searcher);
    pcre2_set_heap_limit(searcher->context, MAX_HEAP_KIB);
    return searcher;
}

void searcher_free(Searcher *searcher)
{
    if (!searcher)
        return;
    pcre2_match_context_free(searcher->context);
    pcre2_match_data_free(searcher->data);
    g_free(searcher);
}

Match searcher_run(Searcher *searcher, const char *text)
{
    size_t length = strnlen(text, MAX_MATCHED_BYTES);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    searcher->steps = 0;
    searcher->spent_ns = 0;
    int result = pcre2_match(searcher->expression->code, (PCRE2_SPTR)text, length, 0,
                             text[length] ? PCRE2_NOTEOL : 0, searcher->data, searcher->context);
    searcher->credit_ns -= searcher->spent_ns;
    /* Waiting for a core within a match earns nothing, or a busy host would pay for every text. */
    if (searcher->steps >= STEPS_BETWEEN_CHECKS)
        searcher->credited_at_ns = monotonic_ns();
    if (result >= 0)
        return MATCH_YES;
    return result == PCRE2_ERROR_NOMATCH && !text[length] ? MATCH_NO : MATCH_GAVE_UP;
}
