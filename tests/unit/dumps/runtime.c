#include "lib/dumps/runtime.h"

#include <string.h>

#include "lib/base/files.h"
#include "tests/unit/check.h"

static bool accepts(const char *path, const char *content)
{
    AUTO_FD fd = -1;
    assert_ok(file_scratch(&fd));
    assert_ok(fd_write_all(fd, content, strlen(content), path));
    return runtime_accepts_file(path, fd);
}

static void test_a_file_must_be_what_its_name_says(void **state)
{
    assert_true(accepts("/app/App.dll", "MZ\220 and so on"));
    assert_true(accepts("/app/" RUNTIME_FILE, "\177ELF and so on"));
    assert_false(accepts("/app/App.dll", "some notes"));
    assert_false(accepts("/app/App.dll", "\177ELF and so on"));
    assert_false(accepts("/app/" RUNTIME_FILE, "MZ\220 and so on"));
    assert_false(accepts("/app/App.dll", ""));
    assert_false(runtime_accepts_file("/app/App.dll", -1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_file_must_be_what_its_name_says)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
