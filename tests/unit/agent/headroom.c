#include "agent/target/headroom.h"

#include <fcntl.h>

#include "lib/base/files.h"
#include "tests/unit/scratch.h"

#define V2_MOUNT "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1_MOUNTS                                                                                  \
    "31 23 0:27 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"                                  \
    "32 23 0:28 /docker/a1 /sys/fs/cgroup/my\\040memory rw - cgroup cgroup rw,memory\n"

static void test_the_memory_cgroup_is_found_in_either_version(void **state)
{
    assert_text(memory_cgroup_path("0::/system.slice/orders.service\n", V2_MOUNT),
                "/sys/fs/cgroup/system.slice/orders.service");
    assert_text(memory_cgroup_path("0::/x\n4:memory:/docker/a1/app\n", V2_MOUNT V1_MOUNTS),
                "/sys/fs/cgroup/my memory/app");
}

static void test_a_cgroup_outside_our_mount_is_not_mistaken_for_another(void **state)
{
    assert_null(memory_cgroup_path("0::/../other.scope\n", V2_MOUNT));
    assert_null(memory_cgroup_path("4:memory:/docker/a12\n", V1_MOUNTS));
    assert_null(memory_cgroup_path("", V2_MOUNT));
}

/* `files` are pairs of a path and its content. The process is in pod/app, on a host of 10,000. */
static MemoryRoom room_with(const char *const *files)
{
    void *root = NULL;
    assert_int_equal(enter_scratch(&root), 0);
    assert_ok(directory_ensure("pod/app", 0700));
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "pod/cgroup.procs", "", "pod/app/cgroup.procs", "", NULL);
    g_strv_builder_addv(builder, (const char **)files);
    g_auto(GStrv) all = g_strv_builder_end(builder);
    for (char **file = all; *file; file += 2)
        assert_true(g_file_set_contents(file[0], file[1], -1, NULL));
    MemoryRoom room = {10000, 9000};
    AUTO_FD directory = open("pod/app", O_PATH | O_CLOEXEC);
    memory_room_narrow(&room, directory);
    assert_int_equal(remove_scratch(&root), 0);
    return room;
}

#define assert_room(limit, free, ...)                                                              \
    do {                                                                                           \
        MemoryRoom room_ = room_with((const char *const[]){__VA_ARGS__, NULL});                    \
        assert_int_equal(room_.limit_bytes, limit);                                                \
        assert_int_equal(room_.free_bytes, free);                                                  \
    } while (0)

static void test_the_tightest_limit_holds(void **state)
{
    assert_room(10000, 9000, "pod/app/memory.max", "max\n", "pod/app/memory.current", "5\n");
    assert_room(1000, 100, "pod/app/memory.max", "900\n", "pod/app/memory.current", "300\n",
                "pod/memory.max", "1000\n", "pod/memory.current", "900\n");
    assert_room(500, 0, "pod/app/memory.max", "900\n", "pod/app/memory.high", "500\n",
                "pod/app/memory.current", "600\n");
}

static void test_file_caches_count_as_free_and_tmpfs_as_used(void **state)
{
    assert_room(1000, 350, "pod/app/memory.max", "1000\n", "pod/app/memory.current", "950\n",
                "pod/app/memory.stat", "file 700\nshmem 400\ninactive_file 200\nactive_file 100\n");
    assert_room(1000, 300, "pod/app/memory.limit_in_bytes", "1000\n",
                "pod/app/memory.usage_in_bytes", "900\n", "pod/app/memory.stat",
                "inactive_file 1\ntotal_inactive_file 200\n", "pod/memory.limit_in_bytes",
                "9223372036854771712\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_memory_cgroup_is_found_in_either_version),
        cmocka_unit_test(test_a_cgroup_outside_our_mount_is_not_mistaken_for_another),
        cmocka_unit_test(test_the_tightest_limit_holds),
        cmocka_unit_test(test_file_caches_count_as_free_and_tmpfs_as_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
