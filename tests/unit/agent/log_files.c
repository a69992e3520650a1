#include "agent/target/log_files.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/units.h"
#include "tests/unit/scratch.h"

typedef struct {
    void *folder;
    Proc *proc;
    LogFiles *files;
    GString *heard;
    int64_t now_ns;
} Logs;

static void note_line(void *context, const char *path, const char *line)
{
    g_string_append_printf(((Logs *)context)->heard, "%.20s|", line);
}

static void note_trouble(void *context, const char *problem)
{
    g_string_append_printf(((Logs *)context)->heard, "(%s)", problem);
}

static int enter_folder(void **state)
{
    Logs *logs = *state = g_new0(Logs, 1);
    logs->heard = g_string_new(NULL);
    assert_ok(proc_open(getpid(), &logs->proc));
    return enter_scratch(&logs->folder);
}

static int leave_folder(void **state)
{
    Logs *logs = *state;
    int result = remove_scratch(&logs->folder);
    log_files_free(logs->files);
    proc_free(logs->proc);
    g_string_free(logs->heard, true);
    g_free(logs);
    return result;
}

static void follow(Logs *logs, const char *name)
{
    g_autofree char *pattern = g_build_filename(logs->folder, name, NULL);
    assert_ok(log_pattern_check(pattern));
    logs->files = log_files_new(logs->proc, (char *[]){pattern, NULL},
                                (LogHandler){note_line, note_trouble, logs});
}

static void append(const char *name, const char *text)
{
    AUTO_FD fd = open(name, O_WRONLY | O_CREAT | O_APPEND, 0600);
    assert_ok(fd_write_all(fd, text, strlen(text), name));
}

static void expect(Logs *logs, const char *lines)
{
    log_files_read(logs->files, logs->now_ns += NS_PER_S);
    assert_string_equal(logs->heard->str, lines);
    g_string_truncate(logs->heard, 0);
}

static void test_only_new_and_whole_lines_count(void **state)
{
    append("app.log", "old\n");
    follow(*state, "app.log");
    expect(*state, "");
    append("app.log", "one\r\nbad \xff\n\ntw");
    expect(*state, "one|bad \xef\xbf\xbd|");
    append("app.log", "o\nlast");
    expect(*state, "two|");
    log_files_finish(((Logs *)*state)->files);
    expect(*state, "last|");
}

static void test_rotation_by_renaming(void **state)
{
    append("app.log", "old\n");
    follow(*state, "app.log*");
    append("app.log", "before\n");
    assert_int_equal(rename("app.log", "app.log.1"), 0);
    expect(*state, "before|");
    append("app.log.1", "late\n");
    append("app.log", "\xef\xbb\xbfnew\n");
    expect(*state, "late|new|");
}

static void test_rotation_by_copying_and_truncating(void **state)
{
    append("app.log", "old\n");
    follow(*state, "app.log*");
    append("app.log.1", "old\n");
    assert_int_equal(truncate("app.log", 0), 0);
    append("app.log", "longer than before\n");
    expect(*state, "longer than before|");

    /* A writer that keeps its place leaves zeros before it. */
    assert_int_equal(truncate("app.log", 0) || truncate("app.log", 100000), 0);
    append("app.log", "after a hole\n");
    expect(*state, "after a hole|");
}

static void test_a_file_that_comes_later_is_read_from_its_start(void **state)
{
    Logs *logs = *state;
    follow(logs, "{pid}-*.log");
    assert_contains(logs->heard->str, "no log file is there yet");
    g_string_truncate(logs->heard, 0);
    g_autofree char *name = g_strdup_printf("%d-today.log", getpid());
    append(name, "first\n");
    append("1-today.log", "another's\n");
    expect(logs, "first|");
}

static void test_an_endless_line_comes_in_pieces(void **state)
{
    append("app.log", "");
    follow(*state, "app.log");
    g_autofree char *line = g_strnfill(MAX_LOG_LINE_BYTES, 'a');
    append("app.log", line);
    append("app.log", "rest\n");
    expect(*state, "aaaaaaaaaaaaaaaaaaaa|rest|");
}

static void test_a_file_that_the_process_may_not_read_is_refused(void **state)
{
    Logs *logs = *state;
    append("secret", "");
    assert_int_equal(symlink("secret", "app.log"), 0);
    logs->proc->uid = getuid() + 1;
    follow(logs, "app.log");
    append("secret", "password\n");
    log_files_read(logs->files, NS_PER_S);
    assert_contains(logs->heard->str, "the process may not read it");
    assert_null(strstr(logs->heard->str, "password"));
}

static void test_bad_patterns(void **state)
{
    assert_error(log_pattern_check("app.log"), ERROR_MISUSE, "not the absolute path");
    assert_error(log_pattern_check("/var/*/app.log"), ERROR_MISUSE, "only in the file's name");
    assert_error(log_pattern_check("/var/{host}.log"), ERROR_MISUSE, "only {service} and {pid}");
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(test_only_new_and_whole_lines_count),
        IN_FOLDER(test_rotation_by_renaming),
        IN_FOLDER(test_rotation_by_copying_and_truncating),
        IN_FOLDER(test_a_file_that_comes_later_is_read_from_its_start),
        IN_FOLDER(test_an_endless_line_comes_in_pieces),
        IN_FOLDER(test_a_file_that_the_process_may_not_read_is_refused),
        cmocka_unit_test(test_bad_patterns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
