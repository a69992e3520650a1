#include "lib/symbols/source_link.h"
#include "tests/unit/check.h"

#define SHA "0123456789abcdef0123456789abcdef01234567"

static SourceLink *parse(const char *rules)
{
    g_autofree char *json = g_strdup_printf("\xef\xbb\xbf{\"documents\": {%s}}", rules);
    return source_link_parse(json, strlen(json));
}

static void test_the_longest_rule_wins_in_any_order_and_case(void **state)
{
    g_autoptr(SourceLink) link = parse("\"C:\\\\src\\\\lib\\\\*\": \"https://b.example/*?raw\","
                                       "\"C:\\\\src\\\\*\": \"https://a.example/*\","
                                       "\"C:\\\\src\\\\one.cs\": \"https://c.example/1.cs\"");
    assert_text(source_link_url(link, "c:\\SRC\\x\\C# ü.cs"),
                "https://a.example/x/C%23%20%C3%BC.cs");
    assert_text(source_link_url(link, "C:\\src\\lib\\y.cs"), "https://b.example/y.cs?raw");
    assert_text(source_link_url(link, "C:\\src\\one.cs"), "https://c.example/1.cs");
    assert_null(source_link_url(link, "D:\\src\\y.cs"));
    assert_null(source_link_parse("[1]", 3));
}

static void test_a_link_is_a_web_address_without_a_password(void **state)
{
    g_autoptr(SourceLink) link = parse("\"/a/*\": \"javascript:alert(1)//*\", \"/b/*\": 7,"
                                       "\"/c/*\": \"https://me:secret@git.example/\\\"\\u001b/*\"");
    assert_null(source_link_url(link, "/a/x.cs"));
    assert_null(source_link_url(link, "/b/x.cs"));
    assert_text(source_link_url(link, "/c/x.cs"), "https://git.example/%22%1B/x.cs");
    assert_null(source_link_page("file:///x.cs", 1));
}

static void test_each_host_has_its_page(void **state)
{
    static const char *const pairs[][2] = {
        {"https://raw.githubusercontent.com/acme/shop/" SHA "/src/A.cs",
         "https://github.com/acme/shop/blob/" SHA "/src/A.cs#L12"},
        {"https://hub.example/raw/acme/shop/" SHA "/A.cs",
         "https://hub.example/acme/shop/blob/" SHA "/A.cs#L12"},
        {"https://gitlab.com/acme/raw/shop/-/raw/" SHA "/A.cs",
         "https://gitlab.com/acme/raw/shop/-/blob/" SHA "/A.cs#L12"},
        {"https://bit.example/projects/web/repos/shop/raw/A.cs?at=" SHA,
         "https://bit.example/projects/web/repos/shop/browse/A.cs?at=" SHA "#12"},
        {"https://tea.example/acme/shop/raw/commit/" SHA "/A.cs",
         "https://tea.example/acme/shop/src/commit/" SHA "/A.cs#L12"},
        {"https://dev.azure.com/acme/web/_apis/git/repositories/shop/"
         "items?api-version=1.0&versionType=commit&version=" SHA "&path=/src/A.cs",
         "https://dev.azure.com/acme/web/_git/shop?path=/src/A.cs&version=GC" SHA
         "&line=12&lineEnd=12&lineStartColumn=1&lineEndColumn=1000"},
        {"https://api.bitbucket.org/2.0/repositories/acme/shop/src/" SHA "/A.cs",
         "https://bitbucket.org/acme/shop/src/" SHA "/A.cs#lines-12"},
        {"https://files.example/A.cs", "https://files.example/A.cs"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        assert_text(source_link_page(pairs[i][0], 12), pairs[i][1]);
    assert_text(source_link_page(pairs[0][0], 0),
                "https://github.com/acme/shop/blob/" SHA "/src/A.cs");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_longest_rule_wins_in_any_order_and_case),
        cmocka_unit_test(test_a_link_is_a_web_address_without_a_password),
        cmocka_unit_test(test_each_host_has_its_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
