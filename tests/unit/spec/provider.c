#include "lib/spec/spec.h"
#include "tests/unit/check.h"

#define CLR PROVIDER_RUNTIME
#define EVERY "0xffffffffffffffff"

static void test_spellings(void **state)
{
    static const char *const cases[][2] = {
        /* dotnet-trace */
        {"Orders-Events", "Orders-Events:" EVERY ":5"},
        {CLR ":0x4c14fccbd:4", CLR ":0x4c14fccbd:4"},
        {CLR ":4000:Informational", CLR ":0x4000:4"},
        {"A:0x1:2,B:*:verbose", "A:0x1:2,B:" EVERY ":5"},
        {"A::4", "A:" EVERY ":4"},
        {"A:-1:LogAlways", "A:" EVERY ":0"},
        {"System.Runtime:0:1:EventCounterIntervalSec=1",
         "System.Runtime:0x0:1:EventCounterIntervalSec=\"1\""},
        {"logs:4:5:FilterSpecs=\"App.*:Debug;Other:Error\"",
         PROVIDER_LOGGING ":0x4:5:FilterSpecs=\"App.*:Debug;Other:Error\""},
        {"A:1:5:Specs=\"x\\ny,z\";b=c,B:2:1", "A:0x1:5:Specs=\"x\\ny,z\";b=\"c\",B:0x2:1"},
        {"A:2:4:Metrics=One,Two;Id=1", "A:0x2:4:Metrics=\"One,Two\";Id=\"1\""},
        /* PerfView */
        {"*Orders-Events", "Orders-Events:" EVERY ":5"},
        {"clr:GC+Contention", CLR ":0x4001:5"},
        {"CLR:gc|jit:Warning", CLR ":0x11:3"},
        {"clr:Default-Jit-Loader", CLR ":0x1c001:5"},
        {"{E13C0D23-CCBC-4E12-931B-D9CC2EEE27E4}:1:4", CLR ":0x1:4"},
        {"*A:@StacksEnabled=true", "A:" EVERY ":5"},
        {"*A:*:Verbose:stack", "A:" EVERY ":5"},
        {"*A:EventCounterIntervalSec=2", "A:" EVERY ":5:EventCounterIntervalSec=\"2\""},
        /* Pasted, and given twice */
        {"\xef\xbb\xbf A : 1 : 4 ,\r\n B\xc2\xa0,\n", "A:0x1:4,B:" EVERY ":5"},
        {"clr:GC:4,clr:Exception:2", CLR ":0x8001:4"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(ProviderList) list = provider_list_new(), again = provider_list_new();
        assert_ok(provider_list_parse(list, cases[i][0]));
        assert_text(provider_list_format(list), cases[i][1]);
        assert_ok(provider_list_parse(again, cases[i][1]));
        assert_text(provider_list_format(again), cases[i][1]);
    }
}

static void test_malformed_text_is_refused_with_its_position(void **state)
{
    static const char *const cases[][2] = {
        {"", "position 1: the provider's name is missing"},
        {"A,,B", "position 3: the provider's name is missing"},
        {"A;B", "position 2: a provider's name cannot hold ';'"},
        {"A:xyz", "position 3: 'xyz' is no hexadecimal mask"},
        {"A:0x", "'0x' is no hexadecimal mask"},
        {"A:0x10000000000000000", "is no hexadecimal mask of up to 64 bits"},
        {"clr:GC+Contension", "position 8: 'Contension' is no keyword"},
        {"clr:GC+", "position 8: a keyword is missing"},
        {"A:1:loud", "position 5: 'loud' is no level"},
        {"A:1:-1", "'-1' is no level"},
        {"A:1:5:key", "position 7: an argument must be KEY=VALUE"},
        {"A:1:5:a=\"b", "position 9: the quote is never closed"},
        {"A:1:5:a=b\"c\"", "quotes must go around the whole value"},
        {"A:1:5:a=1;a=2", "a is given twice"},
        {"A:1:5:a=1,A:1:5:a=2", "already has another a"},
        {"A:@ProcessIDFilter=4", "works only on Windows"},
        {"9e814aad-3204-11d2-9a82-006008a86939", "not by a GUID"},
        {"A\xff", "position 2: the text is not UTF-8"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(ProviderList) list = provider_list_new();
        assert_error(provider_list_parse(list, cases[i][0]), ERROR_MISUSE, cases[i][1]);
    }
}

static void test_a_list_must_fit_one_request(void **state)
{
    g_autoptr(ProviderList) many = provider_list_new(), wordy = provider_list_new();
    for (int i = 0; i < MAX_PROVIDERS; i++) {
        g_autofree char *name = g_strdup_printf("P%d", i);
        assert_ok(provider_list_parse(many, name));
    }
    assert_error(provider_list_parse(many, "More"), ERROR_MISUSE, "at most 64 providers");
    g_autofree char *text = g_strdup_printf("A:1:5:a=%0*d", MAX_PROVIDER_LIST_BYTES, 0);
    assert_error(provider_list_parse(wordy, text), ERROR_MISUSE, "more than 16384 bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spellings),
        cmocka_unit_test(test_malformed_text_is_refused_with_its_position),
        cmocka_unit_test(test_a_list_must_fit_one_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
