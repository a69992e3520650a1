/* This program is its own helper, and misbehaves as one when the file that it is handed says so. */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/sampler/image_helper.h"
#include "agent/sampler/images.h"
#include "lib/base/files.h"
#include "lib/base/sandbox.h"
#include "tests/unit/check.h"

static Error *find_path(const char *path, Image **ret)
{
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    return images_find(NULL, &(MappedFile){.device = file.st_dev, file.st_ino, path}, ret);
}

static Error *find_content(const char *content, size_t size, Image **ret)
{
    g_autofree char *path = NULL;
    AUTO_FD fd = g_file_open_tmp(NULL, &path, NULL);
    Error *error = fd_write_all(fd, content, size, path) ?: find_path(path, ret);
    unlink(path);
    return error;
}

static void *find_this_program(void *unused)
{
    Image *image = NULL;
    error_free(find_path("/proc/self/exe", &image));
    return image;
}

static void test_threads_and_copies_of_a_file_share_one_image(void **state)
{
    g_autofree char *content = NULL;
    size_t size = 0;
    assert_ok(file_read("/proc/self/exe", SIZE_MAX / 2, &content, &size));
    GThread *threads[8];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new("finder", find_this_program, NULL);
    g_autoptr(Image) copy = NULL;
    assert_ok(find_content(content, size, &copy));
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        g_autoptr(Image) image = g_thread_join(threads[i]);
        assert_ptr_equal(image, copy);
    }
    images_trim();
    assert_true(image_find_entry(copy, "find_this_program", &(uint64_t){0}));
}

static void test_a_helper_that_crashes_or_lies_yields_an_error(void **state)
{
    Image *image = NULL;
    assert_error(find_content("crash", 5, &image), ERROR_BAD_DATA, "ended with signal");
    assert_error(find_content("lying", 5, &image), ERROR_BAD_DATA, "malformed header");
    assert_error(find_content("plain", 5, &image), ERROR_BAD_DATA, "not an ELF file");
}

static void test_the_sandbox_leaves_no_paths_sockets_or_processes(void **state)
{
    Image *image = NULL;
    assert_error(find_content("reach", 5, &image), ERROR_BAD_DATA, "exit status 42");
}

static void test_another_file_under_the_mapped_name_is_not_read(void **state)
{
    Image *image = NULL;
    assert_error(images_find(NULL, &(MappedFile){.inode = 1, .path = "/proc/self/exe"}, &image),
                 ERROR_NOT_FOUND, "deleted or replaced");
    assert_error(find_path("/dev/null", &image), ERROR_NOT_FOUND, "/dev/null");
}

static void act_as_helper(char **words)
{
    char order[6] = "";
    if (pread(STDIN_FILENO, order, 5, 0) < 0)
        _exit(1);
    if (strcmp(order, "crash") == 0)
        raise(SIGKILL);
    if (strcmp(order, "lying") == 0)
        _exit(dprintf(STDOUT_FILENO, "fpimage%c%200s", 0, "") < 0);
    if (strcmp(order, "reach") != 0)
        image_helper_main(words);
    Sandbox sandbox = {.memory_bytes = 1 << 30, .cpu_s = 5, .descriptors_only = true};
    bool is_shut = !sandbox_enter(&sandbox) && open("/", O_RDONLY) < 0 &&
                   socket(AF_UNIX, SOCK_STREAM, 0) < 0 && fork() < 0;
    _exit(is_shut ? 42 : 1);
}

int main(int argc, char **argv)
{
    if (g_strcmp0(argv[1], IMAGE_HELPER_COMMAND) == 0)
        act_as_helper(argv + 2);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_threads_and_copies_of_a_file_share_one_image),
        cmocka_unit_test(test_a_helper_that_crashes_or_lies_yields_an_error),
        cmocka_unit_test(test_the_sandbox_leaves_no_paths_sockets_or_processes),
        cmocka_unit_test(test_another_file_under_the_mapped_name_is_not_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
