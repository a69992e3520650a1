#include "lib/spec/condition.h"
#include "lib/base/units.h"
#include "lib/spec/runtime_events.h"
#include "tests/unit/check.h"

#define PARSE(ret, ...) conditions_parse((char *[]){__VA_ARGS__, NULL}, ret)

enum { BELOW = COMPARE_BELOW, EQUAL = COMPARE_EQUAL, ABOVE = COMPARE_ABOVE };

static void test_spellings_mean_what_people_expect(void **state)
{
    static const struct {
        char *text;
        ConditionKind kind;
        unsigned comparison;
        double limit;
    } cases[] = {
        {"cpu>80%", CONDITION_CPU, ABOVE, 80},
        {" CPU > 80 % \r\n", CONDITION_CPU, ABOVE, 80},
        {"'cpu>=250'", CONDITION_CPU, ABOVE | EQUAL, 250},
        {"\"cpu<0.5%\"", CONDITION_CPU, BELOW, 0.5},
        {"rss>2G", CONDITION_RSS, ABOVE, 2 * GIB},
        {"memory > 1.5 GB", CONDITION_RSS, ABOVE, 1.5e9},
        {"rss<=500Mi", CONDITION_RSS, BELOW | EQUAL, 500 * MIB},
        {"rss>2147483648", CONDITION_RSS, ABOVE, 2 * GIB},
        {"host_cpu>90%", CONDITION_HOST_CPU, ABOVE, 90},
        {"HostMemory>50G", CONDITION_HOST_MEMORY, ABOVE, 50 * GIB},
        {"host-memory>90%", CONDITION_HOST_MEMORY, ABOVE, 90},
        {"counter:A/b<-2.5", CONDITION_COUNTER, BELOW, -2.5},
        {"counter:A/b>1e6", CONDITION_COUNTER, ABOVE, 1e6},
        {"meter: A / b == 0", CONDITION_COUNTER, EQUAL, 0},
        {"counter:System.Runtime/time-in-gc>20%", CONDITION_COUNTER, ABOVE, 20},
        {"gc-pause>200ms", CONDITION_GC_PAUSE, ABOVE, 200},
        {"gc_pause > 0.5 s", CONDITION_GC_PAUSE, ABOVE, 500},
        {"Gen2GC", CONDITION_GEN2_GC},
        {"request>1m30s", CONDITION_REQUEST, ABOVE, 90000},
        {"exception", CONDITION_EXCEPTION},
        {"log:a>b", CONDITION_LOG},
        {"event:clr/GCStart", CONDITION_EVENT},
        {"exit!=0", CONDITION_EXIT, BELOW | ABOVE, 0},
        {"exit-code = 137", CONDITION_EXIT, EQUAL, 137},
        {"exit", CONDITION_EXIT},
        {"crash", CONDITION_CRASH},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Conditions) parsed = NULL;
        assert_ok(PARSE(&parsed, cases[i].text));
        const Condition *row = parsed->rows;
        if (row->kind != cases[i].kind || row->comparison != cases[i].comparison ||
            row->limit != cases[i].limit)
            fail_msg("%s: kind %d, comparison %u, limit %g", cases[i].text, row->kind,
                     row->comparison, row->limit);
    }
}

static void test_names_and_paths_are_kept(void **state)
{
    g_autoptr(Conditions) parsed = NULL;
    assert_ok(PARSE(&parsed, "counter:system.runtime[cpu-usage]>5",
                    "counter:Shop Meter/queue.length{name=a b,kind=x}>5", "request: /api/* > 2s",
                    "event:My-Source/Order/Start:Id=4", "gen2-gc:blocking", "rss>90%"));
    const Condition *row = parsed->rows;
    assert_string_equal(row[0].provider, "System.Runtime");
    assert_string_equal(row[0].name, "cpu-usage");
    assert_string_equal(row[1].provider, "Shop Meter");
    assert_string_equal(row[1].tags, "name=a b,kind=x");
    assert_string_equal(row[2].path, "/api/*");
    assert_true(event_names_agree(row[3].name, "orderstart") && row[3].expression);
    assert_true(row[4].blocking_only && row[5].is_share);
}

static void test_faults_have_a_position(void **state)
{
    static const struct {
        char *text, *message, *hint;
    } cases[] = {
        {"", "position 1: expected the name", "the conditions are cpu, rss"},
        {"cpu", "position 4: expected > or <", "the shell takes >"},
        {"cpu=80%", "position 4: expected > or <", "'cpu>80%'"},
        {"cpu>", "position 5: expected a percentage", ""},
        {"cpu>0.8", "position 5: 0.8 could mean 0.8% or 80%", ""},
        {"cpu>80ms", "position 5: '80ms' is no percentage", ""},
        {"cpu>80% for 10s", "position 9: unexpected 'for 10s'", "--sustained"},
        {"cpu>80 or rss>2G", "position 8: unexpected", "repeat the option"},
        {"cpu>80%,rss>2G", "position 8: unexpected", "repeat the option"},
        {"host-cpu>150%", "position 10: it must be from 0% to 100%", ""},
        {"rss>500", "position 8: 500 needs a unit", ""},
        {"rss>1,5G", "position 6: a number takes a decimal point", ""},
        {"rss>2X", "position 5: '2X' is no size", ""},
        {"gc-puase>1s", "position 1: there is no condition 'gc-puase'", "mean 'gc-pause>200ms'"},
        {"gc-pause>200", "position 10: '200' is no duration", ""},
        {"gc-pause<1s", "position 9: expected >", ""},
        {"gen2-gc>3", "position 8: unexpected", ""},
        {"request:api>1s", "position 9: a path starts with /", ""},
        {"request:/a?b=1>1s", "position 11: a query", ""},
        {"request:/api/.*>1s", "position 9: in a path, * alone", ""},
        {"counter:cpu-usage>5", "position 18: expected / and", ""},
        {"counter:A/b>2G", "position 13: expected a plain number", ""},
        {"counter:A\";x=1/b>2", "position 10: '\"' cannot be part", ""},
        {"counter:A/b{x=1>2", "position 18: expected }", ""},
        {"exception:Zeit(ü", "position 17: missing closing parenthesis", ""},
        {"exception:*Timeout*", "position 11: quantifier", "drop the *"},
        {"log:[z-a]", "range out of order", ""},
        {"log", "position 4: expected : and a regular", ""},
        {"log:\xff", "position 5: the text is not UTF-8", ""},
        {"event:clr/GC/BulkNode", "position 11: 'GC/BulkNode' is none", "GC/Start, GC/Stop"},
        {"event:Microsoft-DotNETCore-SampleProfiler/0", "position 7: a condition cannot read", ""},
        {"exit!=256", "position 7: an exit status is from 0 to 255", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Conditions) parsed = NULL;
        g_autoptr(Error) error = PARSE(&parsed, "crash", cases[i].text);
        assert_contains(error ? error->message : NULL, cases[i].message);
        assert_contains(error ? error->hint : NULL, cases[i].hint);
        assert_true(error && error->code == ERROR_MISUSE);
    }
}

static void test_limits_are_refused(void **state)
{
    g_autoptr(Conditions) parsed = NULL;
    g_autofree char *long_text = g_strnfill(MAX_CONDITION_BYTES + 1, 'a');
    assert_error(PARSE(&parsed, long_text), ERROR_MISUSE, "longer than 1024 bytes");
    char *many[MAX_CONDITIONS + 2] = {0};
    for (int i = 0; i <= MAX_CONDITIONS; i++)
        many[i] = "crash";
    assert_error(conditions_parse(many, &parsed), ERROR_MISUSE, "more than 16 conditions");
}

static void test_no_runtime_event_needs_types_or_a_walk(void **state)
{
    for (const RuntimeEvent *event = runtime_events; event->name; event++)
        assert_int_equal(event->keyword & (KEYWORD_TYPE | KEYWORDS_HEAP_WALK), 0);
}

static Match match(const char *pattern, const char *text)
{
    const char *fault = NULL;
    Expression *expression = NULL;
    assert_ok(expression_compile(pattern, &fault, &expression));
    Searcher *searcher = searcher_new(expression);
    Match result = searcher_run(searcher, text);
    searcher_free(searcher);
    expression_free(expression);
    return result;
}

static void test_expressions_ignore_case_unless_told(void **state)
{
    assert_int_equal(match("timeout.*Ü", "System.TimeoutException: ü"), MATCH_YES);
    assert_int_equal(match("(?-i)timeout", "Timeout"), MATCH_NO);
    assert_int_equal(match("Sql.*deadlock", "SqlException: failed\nin a deadlock"), MATCH_YES);
}

/* Without limits, each of these would outlast the test's timeout many times over. */
static void test_pathological_expressions_give_up(void **state)
{
    g_autofree char *text = g_strnfill(MAX_MATCHED_BYTES - 1, 'a');
    text[MAX_MATCHED_BYTES - 2] = '!';
    static const char *const patterns[] = {"(a+)+$", "(a|aa)+\\d", ".*.*.*.*.*\\d",
                                           "(*LIMIT_MATCH=999999999)(a*)*\\d", "(a(?1)?)*\\d"};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        assert_int_equal(match(patterns[i], text), MATCH_GAVE_UP);
}

static void test_a_storm_of_costly_texts_leaves_cheap_ones_judged(void **state)
{
    const char *fault = NULL;
    Expression *expression = NULL;
    assert_ok(expression_compile("(a+)+$", &fault, &expression));
    g_autoptr(Searcher) searcher = searcher_new(expression);
    for (int i = 0; i < 20000; i++) /* at 20 ms each, these would outlast the timeout too */
        assert_int_equal(searcher_run(searcher, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"),
                         MATCH_GAVE_UP);
    assert_int_equal(searcher_run(searcher, "banana"), MATCH_YES);
    expression_free(expression);
}

static void test_the_end_of_a_long_text_is_not_judged(void **state)
{
    g_autoptr(GString) text = g_string_new("x");
    while (text->len < (size_t)2 * MAX_MATCHED_BYTES)
        g_string_append(text, "ü");
    g_string_append(text, "end");
    assert_int_equal(match("^xü", text->str), MATCH_YES);
    assert_int_equal(match("end", text->str), MATCH_GAVE_UP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spellings_mean_what_people_expect),
        cmocka_unit_test(test_names_and_paths_are_kept),
        cmocka_unit_test(test_faults_have_a_position),
        cmocka_unit_test(test_limits_are_refused),
        cmocka_unit_test(test_no_runtime_event_needs_types_or_a_walk),
        cmocka_unit_test(test_expressions_ignore_case_unless_told),
        cmocka_unit_test(test_pathological_expressions_give_up),
        cmocka_unit_test(test_a_storm_of_costly_texts_leaves_cheap_ones_judged),
        cmocka_unit_test(test_the_end_of_a_long_text_is_not_judged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
