/* A method's IL, which the tracer rewrites inside the target. The first byte chooses where counters
 * go. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/agent/il_faithful.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const uint8_t *body = data + 1;
    size_t body_size = size - 1;
    g_auto(IlRewritten) anywhere = {0};
    il_rewrite(body, body_size, &(IlCounter){.offset = data[0]}, 1, FAITHFUL_TOKEN, &anywhere);

    g_auto(IlMethod) method = {0};
    if (il_decode(body, body_size, &method) || method.max_stack == UINT16_MAX)
        return 0;
    g_assert_null(il_rewriting_fault(body, body_size, 1 + data[0] % 8));

    /* The input's padding and section size may be anything, so only what was encoded must come
     * back. */
    g_autofree uint8_t *encoded = NULL;
    size_t encoded_size = 0;
    g_assert_null(il_encode(&method, &encoded, &encoded_size));
    g_assert_true(il_round_trips(encoded, encoded_size));
    return 0;
}
