#include "lib/wire/address.h"
#include "tests/unit/check.h"

static char *round_trip(const char *text)
{
    Address address;
    assert_ok(address_parse(text, &address));
    return address_format(&address);
}

static void test_addresses_keep_their_form(void **state)
{
    assert_text(round_trip("web-1.example:80"), "web-1.example:80");
    assert_text(round_trip("[::1]:0"), "[::1]:0");
    assert_text(round_trip(":7470"), "0.0.0.0:7470");
}

static void test_malformed_addresses_are_misuse(void **state)
{
    static const char *const wrong[] = {"",       "7470", "host",  "host:",     "host:65536",
                                        "::1:80", "[:80", "a b:1", "http://a:1"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        assert_error(address_parse(wrong[i], &(Address){0}), ERROR_MISUSE, "is not HOST:PORT");
}

static void test_only_true_loopback_counts(void **state)
{
    assert_true(host_is_loopback("127.8.9.1") && host_is_loopback("::1") &&
                host_is_loopback("localhost"));
    assert_false(host_is_loopback("127.0.0.1.example") || host_is_loopback("0.0.0.0") ||
                 host_is_loopback("::"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_addresses_keep_their_form),
        cmocka_unit_test(test_malformed_addresses_are_misuse),
        cmocka_unit_test(test_only_true_loopback_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
