#include "cli/runtimes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "lib/base/files.h"

int runtimes_open_plain_file(const char *path)
{
    errno = EINVAL;
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                                                     : -1;
}

/* Takes `root`, which may be NULL. A relative one would depend on where the dump was unpacked. */
static void add_root(GPtrArray *roots, char *root)
{
    if (root && g_path_is_absolute(root))
        g_ptr_array_add(roots, root);
    else
        g_free(root);
}

static GPtrArray *list_installations(void)
{
    static const char *const usual[] = {"/usr/share/dotnet", "/usr/lib/dotnet", "/usr/lib64/dotnet",
                                        "/usr/local/share/dotnet", "/opt/dotnet"};
    GPtrArray *roots = g_ptr_array_new_with_free_func(g_free);
    add_root(roots, g_strdup(g_getenv("DOTNET_ROOT")));
    g_autofree char *on_path = g_find_program_in_path("dotnet");
    g_autofree char *host = on_path ? realpath(on_path, NULL) : NULL;
    add_root(roots, host ? g_path_get_dirname(host) : NULL);
    char *registered = NULL;
    error_free(file_read("/etc/dotnet/install_location", PATH_MAX, &registered, NULL));
    add_root(roots, registered ? g_strstrip(registered) : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
        add_root(roots, g_strdup(usual[i]));
    add_root(roots, g_build_filename(g_get_home_dir(), ".dotnet", NULL));
    return roots;
}

static char *read_build_id(const char *directory)
{
    g_autofree char *path = g_build_filename(directory, RUNTIME_FILE, NULL);
    AUTO_FD fd = runtimes_open_plain_file(path);
    g_autoptr(GMappedFile) file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, false, NULL);
    return file ? core_build_id_in((const uint8_t *)g_mapped_file_get_contents(file),
                                   g_mapped_file_get_length(file))
                : NULL;
}

static char *find_in(const char *root, const char *build_id)
{
    g_autofree char *versions = g_build_filename(root, "shared", "Microsoft.NETCore.App", NULL);
    g_autoptr(GDir) listing = g_dir_open(versions, 0, NULL);
    for (const char *version; listing && (version = g_dir_read_name(listing));) {
        g_autofree char *directory = g_build_filename(versions, version, NULL);
        g_autofree char *found = read_build_id(directory);
        if (found && g_strcmp0(found, build_id) == 0)
            return g_build_filename(directory, DAC_FILE, NULL);
    }
    return NULL;
}

static Error *take_given(const RuntimeBuild *build, const char *given, json_t *warnings,
                         char **ret_path)
{
    if (!*given)
        return error_new(ERROR_MISUSE, "--dac is empty (an unset shell variable?)");
    g_autofree char *path =
        g_build_filename(given, g_file_test(given, G_FILE_TEST_IS_DIR) ? DAC_FILE : NULL, NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return error_new(ERROR_NOT_FOUND, "--dac: there is no file %s", path);
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *found = read_build_id(directory);
    g_autofree char *needed = runtime_build_describe(build);
    if (found && build->build_id && strcmp(found, build->build_id) != 0)
        return error_new(ERROR_CONFLICT, "--dac is of the build id %s, and the dump needs %s",
                         found, needed);
    if (!found || !build->build_id)
        json_append_once(warnings,
                         "only a " RUNTIME_FILE " beside it could show that --dac is of %s; "
                         "another build gives wrong results",
                         needed);
    *ret_path = g_steal_pointer(&path);
    return NULL;
}

Error *runtimes_find_library(const RuntimeBuild *build, const char *given, json_t *warnings,
                             char **ret_path)
{
    if (given)
        return take_given(build, given, warnings, ret_path);
    char *path = NULL;
    g_autoptr(GPtrArray) roots = list_installations();
    for (uint32_t i = 0; !path && i < roots->len; i++)
        path = find_in(roots->pdata[i], build->build_id);
    if (path) {
        *ret_path = path;
        return NULL;
    }
    g_autofree char *needed = runtime_build_describe(build);
    return error_hint(
        error_new(ERROR_NOT_FOUND, "it needs the " DAC_FILE " of %s, which is not installed here",
                  needed),
        "install that runtime or set DOTNET_ROOT, or copy its directory from a host or image that "
        "you trust and give it as --dac PATH");
}
