#include <string.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "tests/unit/check.h"

static void test_a_value_cannot_close_its_quotes_or_its_line(void **state)
{
    int ends[2], saved = dup(STDERR_FILENO);
    assert_int_equal(pipe(ends), 0);
    dup2(ends[1], STDERR_FILENO);
    log_info("seen", "name", "a\\\" forged=1\nb\\");
    dup2(saved, STDERR_FILENO);

    char line[200] = "";
    assert_true(read(ends[0], line, sizeof(line) - 1) > 0);
    assert_string_equal(strchr(line, ' '), " info seen name=\"a\\\\\\\" forged=1\\\\nb\\\\\"\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_value_cannot_close_its_quotes_or_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
