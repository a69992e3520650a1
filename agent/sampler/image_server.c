#include "agent/sampler/image_server.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/config.h"
#include "lib/base/files.h"
#include "lib/base/log.h"

enum { MAX_DOWNLOAD_S = 600, REST_AFTER_FAILURE_S = 60 };
#define MAX_FILE_BYTES "4294967296"

typedef struct {
    char *build_id, *path;
    bool is_over;
} Download;

static struct {
    char *urls, *cache_directory;
    GMutex lock;
    GCond changed;
    bool is_busy;
    int64_t overdue_us, resting_until_us;
} server;

void image_server_configure(const char *urls, const char *cache_directory)
{
    server.urls = g_strdup(urls);
    server.cache_directory = g_canonicalize_filename(cache_directory, NULL);
}

/* Not DEBUGINFOD_URLS: distributions point that at their own servers without asking. */
static const char *server_urls(void)
{
    return server.urls ?: environment_text("FLEETPROF_DEBUGINFOD_URLS") ?: "";
}

bool image_server_is_configured(void)
{
    return *server_urls();
}

/* It prints the path and exits with 0, or exits with an errno. */
void image_server_main(const char *build_id)
{
    alarm(MAX_DOWNLOAD_S);
    debuginfod_client *client = build_id ? debuginfod_begin() : NULL;
    char *path = NULL;
    int result =
        client ? debuginfod_find_debuginfo(client, (const uint8_t *)build_id, 0, &path) : -EINVAL;
    if (result >= 0)
        dprintf(STDOUT_FILENO, "%s", path);
    _exit(MAX(-result, 0));
}

static char **child_environment(void)
{
    char **all = g_environ_unsetenv(g_get_environ(), "FLEETPROF_JOIN_TOKEN");
    all = g_environ_unsetenv(all, "DEBUGINFOD_PROGRESS");
    all = g_environ_setenv(all, DEBUGINFOD_URLS_ENV_VAR, server_urls(), true);
    all = g_environ_setenv(all, DEBUGINFOD_MAXSIZE_ENV_VAR, MAX_FILE_BYTES, false);
    if (server.cache_directory)
        all = g_environ_setenv(all, DEBUGINFOD_CACHE_PATH_ENV_VAR, server.cache_directory, false);
    return all;
}

/* A file that no server has is no failure. */
static Error *run_child(Download *download)
{
    AUTO_FD output = memfd_create("fleetprof-debug-file", MFD_CLOEXEC);
    if (output < 0)
        return error_errno("starting the download");
    g_auto(GStrv) environment = child_environment();
    ChildSpec child = {
        .arguments =
            (const char *[]){"/proc/self/exe", IMAGE_SERVER_COMMAND, download->build_id, NULL},
        .environment = (const char *const *)environment,
        .stdout_fd = output,
        .own_session = true,
        .death_signal = SIGKILL,
    };
    pid_t pid = 0;
    TRY(child_start(&child, &pid));
    int status = child_wait(pid);
    char path[PATH_MAX + 1] = "";
    if (status == 0 && pread(output, path, PATH_MAX, 0) > 0)
        download->path = g_strdup(path);
    if (status == 0 || (WIFEXITED(status) && WEXITSTATUS(status) == ENOENT))
        return NULL;
    g_autofree char *how = child_describe(status);
    return error_new(ERROR_UNAVAILABLE, "build id %s: %s", download->build_id,
                     WIFEXITED(status) ? g_strerror(WEXITSTATUS(status)) : how);
}

static void clear_download(void *data)
{
    g_free(((Download *)data)->build_id);
    g_free(((Download *)data)->path);
}

static void *download_thread(void *data)
{
    Download *download = data;
    bool failed = log_failure("debuginfod gave no debug file", run_child(download));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server.lock);
    if (failed)
        server.resting_until_us = g_get_monotonic_time() + REST_AFTER_FAILURE_S * G_USEC_PER_SEC;
    download->is_over = true;
    server.is_busy = false;
    g_cond_broadcast(&server.changed);
    g_rc_box_release_full(download, clear_download);
    return NULL;
}

char *image_server_fetch(const char *build_id, int64_t patience_ms)
{
    int64_t overdue_us = g_get_monotonic_time() + patience_ms * 1000;
    if (!*build_id || !image_server_is_configured())
        return NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server.lock);
    while (server.is_busy &&
           g_cond_wait_until(&server.changed, &server.lock, MIN(server.overdue_us, overdue_us)))
        continue;
    if (server.is_busy || g_get_monotonic_time() < server.resting_until_us)
        return NULL;

    Download *download = g_rc_box_new0(Download);
    download->build_id = g_strdup(build_id);
    server.is_busy = true;
    server.overdue_us = overdue_us;
    g_thread_unref(g_thread_new("debuginfod", download_thread, g_rc_box_acquire(download)));
    while (!download->is_over && g_cond_wait_until(&server.changed, &server.lock, overdue_us))
        continue;
    if (!download->is_over)
        log_warn("debuginfod is slow, so some functions have no names yet", "build_id", build_id);
    char *path = download->is_over ? g_strdup(download->path) : NULL;
    g_rc_box_release_full(download, clear_download);
    return path;
}
