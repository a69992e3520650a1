#include "lib/spec/retention.h"
#include "tests/unit/check.h"

#define DAYS(count) (INT64_C(86400000) * (count))
#define RULES(...)                                                                                 \
    ((Given[]){{DEFAULT_RULE, NULL, {DAYS(7), DAYS(90)}}, __VA_ARGS__ __VA_OPT__(, ){0}})

enum { MAX_GIVEN = 8 };

typedef struct {
    const char *name, *selector;
    Limits limits;
    bool ceiling;
} Given;

static void append_expiry(GString *text, const Expiry *expiry)
{
    g_autofree char *why = expiry_why(expiry);
    if (expiry->at_us == FOREVER)
        g_string_append_printf(text, "forever %s", why);
    else
        g_string_append_printf(text, "%d %s", (int)(expiry->at_us / 1000 / DAYS(1)), why);
}

/* "ARTEFACT, PROFILE" in days, then the budgets, for a capture of orders after `newer` like it. */
static char *fate_of(const Given *given, Candidate capture, int newer)
{
    RetentionRule rules[MAX_GIVEN] = {0};
    Retention retention = {rules};
    for (; given->name; given++) {
        RetentionRule *rule = &rules[retention.count++];
        *rule = (RetentionRule){given->name, NULL, given->limits, given->ceiling};
        if (given->selector)
            assert_ok(selector_parse(given->selector, &rule->selector));
    }
    g_autoptr(json_t) labels = json_pack("{ss ss}", "service", "orders", "kind", "cpu");
    capture.labels = labels;
    int64_t counts[MAX_GIVEN] = {0};
    for (int i = 0; i < newer; i++)
        retention_count(&retention, &capture, counts);

    Fate fate = retention_fate(&retention, &capture, counts);
    GString *text = g_string_new(NULL);
    append_expiry(text, &fate.artefact);
    append_expiry(g_string_append(text, ", "), &fate.profile);
    for (size_t i = 0; i < retention.count; i++)
        if (retention_budgets(&retention, &rules[i], &capture, &fate))
            g_string_append_printf(text, ", budget %s", rules[i].name);
    for (size_t i = 0; i < retention.count; i++)
        selector_free(rules[i].selector);
    return g_string_free(text, false);
}

static const Candidate plain = {0}, pinned = {.pinned = true};

static void test_the_default_applies_only_where_no_other_rule_matches(void **state)
{
    assert_text(fate_of(RULES({"a", "service=web", {DAYS(1), DAYS(2)}}), plain, 0),
                "7 rule default, 90 rule default");
    assert_text(fate_of(RULES({"a", "service=orders", {DAYS(1), DAYS(2)}}), plain, 0),
                "1 rule a, 2 rule a");
    assert_text(fate_of(RULES(), (Candidate){.ended_at_us = DAYS(3) * 1000}, 0),
                "10 rule default, 93 rule default");
}

static void test_the_longest_keeps_each_part_and_the_default_fills_in(void **state)
{
    assert_text(
        fate_of(RULES({"a", "{}", {DAYS(30), DAYS(40)}}, {"b", "kind=cpu", {DAYS(1)}}), plain, 0),
        "30 rule a, 90 rule b");
    assert_text(fate_of(RULES({"a", "{}", {.profiles_ms = FOREVER}}), plain, 0),
                "7 rule a, forever rule a");
    assert_text(fate_of(RULES({"a", "{}", {.profiles_ms = DAYS(2)}}), plain, 0),
                "2 rule a, 2 rule a");
}

static void test_pins_and_ttls_override_rules_both_ways(void **state)
{
    assert_text(fate_of(RULES(), pinned, 0), "forever pin, forever pin");
    assert_text(fate_of(RULES(), (Candidate){.ttl_ms = DAYS(1)}, 0), "1 ttl, 1 ttl");
    assert_text(fate_of(RULES(), (Candidate){.ttl_ms = DAYS(365)}, 0), "365 ttl, 365 ttl");
    assert_text(fate_of(RULES(), (Candidate){.ttl_ms = DAYS(1), .pinned = true}, 0),
                "forever pin, forever pin");
}

static void test_keep_last_holds_exactly_the_newest(void **state)
{
    const Given *rules =
        RULES({"a", "{}", {.keep_last = 2}}, {"b", "service=web", {.keep_last = 9}});
    assert_text(fate_of(rules, plain, 1), "forever keep-last a, forever keep-last a");
    assert_text(fate_of(rules, plain, 2), "7 rule a, 90 rule a");
    assert_text(fate_of(rules, (Candidate){.unreadable = true}, 0), "7 rule a, 90 rule a");
    assert_text(fate_of(rules, (Candidate){.ttl_ms = DAYS(1)}, 0), "1 ttl, 1 ttl");
}

static void test_a_ceiling_beats_everything_and_keeps_nothing(void **state)
{
    const Given *rules =
        RULES({"a", "{}", {FOREVER, FOREVER, .keep_last = 1}},
              {"c", "{}", {.profiles_ms = DAYS(5)}, true}, {"d", "kind=cpu", {DAYS(2)}, true});
    const Candidate captures[] = {plain, pinned, {.ttl_ms = FOREVER}};
    for (size_t i = 0; i < G_N_ELEMENTS(captures); i++)
        assert_text(fate_of(rules, captures[i], 0), "2 ceiling d, 5 ceiling c");
    assert_text(fate_of(RULES({"c", "{}", {DAYS(400), DAYS(400)}, true}), plain, 0),
                "7 rule default, 90 rule default");
    assert_text(fate_of(RULES({"c", "{}", {DAYS(2)}, true}), pinned, 0),
                "2 ceiling c, forever pin");
}

static void test_max_bytes_counts_what_the_rule_governs(void **state)
{
    const Given small = {"a", "{}", {.max_bytes = 10}};
    assert_text(fate_of(RULES(small), plain, 0), "7 rule a, 90 rule a, budget a");
    assert_text(fate_of(RULES(small), pinned, 0), "forever pin, forever pin");
    assert_text(fate_of(RULES(small, {"b", "{}", {DAYS(7)}}), plain, 0), "7 rule b, 90 rule a");
    assert_text(fate_of(RULES({"c", "{}", {.max_bytes = 10}, true}), pinned, 0),
                "forever pin, forever pin, budget c");
}

static void test_a_lifetime_is_never_zero(void **state)
{
    int64_t ms = 0;
    assert_error(lifetime_parse("0", &ms), ERROR_MISUSE, "would delete everything");
    assert_error(lifetime_parse("0d", &ms), ERROR_MISUSE, "would delete everything");
    assert_error(lifetime_parse("7d3x", &ms), ERROR_MISUSE, "position");
    assert_ok(lifetime_parse("forever", &ms));
    assert_true(ms == FOREVER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_default_applies_only_where_no_other_rule_matches),
        cmocka_unit_test(test_the_longest_keeps_each_part_and_the_default_fills_in),
        cmocka_unit_test(test_pins_and_ttls_override_rules_both_ways),
        cmocka_unit_test(test_keep_last_holds_exactly_the_newest),
        cmocka_unit_test(test_a_ceiling_beats_everything_and_keeps_nothing),
        cmocka_unit_test(test_max_bytes_counts_what_the_rule_governs),
        cmocka_unit_test(test_a_lifetime_is_never_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
