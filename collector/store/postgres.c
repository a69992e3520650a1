#include "collector/store/postgres.h"

#include <fcntl.h>
#include <glob.h>
#include <libpq-fe.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/base/units.h"

/*
 * The server reaches its directory through a descriptor. So the account that it runs under need
 * not be able to enter the directories above, and the socket's path is never too long.
 */
#define HOME "/proc/self/fd/3"
G_STATIC_ASSERT(CHILD_EXTRA_FD == 3);

enum {
    OLDEST_VERSION = 15,
    START_TIMEOUT_MS = 120000,
    LOCK_TIMEOUT_MS = 15000,
    STOP_TIMEOUT_MS = 30000
};

typedef struct {
    char *programs; /* the directory of initdb and postgres */
    ChildSpec child;
} Launcher;

static void launcher_clear(Launcher *launcher)
{
    g_free(launcher->programs);
    if (launcher->child.stdout_fd)
        close(launcher->child.stdout_fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Launcher, launcher_clear)

/* The major version of the server in `programs`, or 0. */
static int version_in(const char *programs)
{
    g_autofree char *server = g_build_filename(programs, "postgres", NULL);
    g_autofree char *output = NULL;
    if (!g_spawn_sync(NULL, (char *[]){server, "--version", NULL}, NULL, G_SPAWN_STDERR_TO_DEV_NULL,
                      NULL, NULL, &output, NULL, NULL, NULL))
        return 0;
    return (int)g_ascii_strtoll(output + strcspn(output, "0123456789"), NULL, 10);
}

static GPtrArray *candidate_directories(void)
{
    GPtrArray *candidates = g_ptr_array_new_with_free_func(g_free);
    if (g_getenv("FLEETPROF_POSTGRES_BIN")) {
        g_ptr_array_add(candidates, g_strdup(g_getenv("FLEETPROF_POSTGRES_BIN")));
        return candidates;
    }
    glob_t found = {0};
    glob("/usr/{lib/postgresql/*,pgsql-*}/bin", GLOB_BRACE, NULL, &found);
    for (size_t i = found.gl_pathc; i-- > 0;)
        g_ptr_array_add(candidates, g_strdup(found.gl_pathv[i]));
    globfree(&found);
    g_autofree char *on_path = g_find_program_in_path("postgres");
    if (on_path)
        g_ptr_array_add(candidates, g_path_get_dirname(on_path));
    return candidates;
}

/* An existing cluster needs the major version that made it. */
static Error *find_programs(const char *directory, char **ret)
{
    g_autofree char *version_path = g_build_filename(directory, "data", "PG_VERSION", NULL);
    g_autofree char *version_text = NULL;
    g_file_get_contents(version_path, &version_text, NULL, NULL);
    int wanted = version_text ? (int)g_ascii_strtoll(version_text, NULL, 10) : 0;

    g_autoptr(GPtrArray) candidates = candidate_directories();
    for (unsigned i = 0; i < candidates->len; i++) {
        int version = version_in(candidates->pdata[i]);
        if (wanted ? version == wanted : version >= OLDEST_VERSION) {
            *ret = g_canonicalize_filename(candidates->pdata[i], NULL);
            return NULL;
        }
    }
    return error_hint(
        error_new(ERROR_NOT_FOUND, "no PostgreSQL server of version %d%s is installed",
                  wanted ?: OLDEST_VERSION, wanted ? ", which made this database," : " or later"),
        "install it (Debian: apt install postgresql), or name its bin directory in "
        "FLEETPROF_POSTGRES_BIN");
}

/* PostgreSQL refuses to run as root. A directory that already has another owner keeps it. */
static Error *choose_account(int directory_fd, ChildSpec *child)
{
    struct stat status;
    if (geteuid() != 0 || fstat(directory_fd, &status) < 0)
        return NULL;
    const struct passwd *account = getpwnam("postgres") ?: getpwnam("nobody");
    if (status.st_uid == 0 && !account)
        return error_new(
            ERROR_NOT_FOUND,
            "there is no account 'postgres' or 'nobody' for the database to run under");
    child->uid = status.st_uid ?: account->pw_uid;
    child->gid = status.st_uid ? status.st_gid : account->pw_gid;
    if (fchown(directory_fd, child->uid, child->gid) < 0)
        return error_errno("handing the database directory to uid %u", child->uid);
    return NULL;
}

static Error *prepare(const char *directory, Postgres *postgres, Launcher *launcher)
{
    static const char *const environment[] = {"PATH=/usr/bin:/bin", "LC_ALL=C", "TZ=UTC", NULL};
    TRY(find_programs(directory, &launcher->programs));
    int log_fd =
        open(postgres->log_path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (log_fd < 0)
        return error_errno("opening %s", postgres->log_path);
    launcher->child = (ChildSpec){
        .environment = environment,
        .directory = "/",
        .stdout_fd = log_fd,
        .stderr_fd = log_fd,
        .extra_fd = postgres->directory_fd,
        .own_session = true,
        .death_signal = SIGINT, /* its fast shutdown */
    };
    return choose_account(postgres->directory_fd, &launcher->child);
}

static Error *launch(const Launcher *launcher, const char **arguments, pid_t *ret_pid)
{
    g_autofree char *program = g_build_filename(launcher->programs, arguments[0], NULL);
    ChildSpec child = launcher->child;
    arguments[0] = g_path_is_absolute(arguments[0]) ? arguments[0] : program;
    child.arguments = arguments;
    return child_start(&child, ret_pid);
}

static Error *ended(const Postgres *postgres, const char *program, int status)
{
    g_autofree char *how = child_describe(status);
    return error_hint(error_new(ERROR_FAILED, "%s ended with %s", program, how), "see %s",
                      postgres->log_path);
}

/* Under another name first, so that an interrupted start leaves no half-made cluster. */
static Error *create_cluster(const Postgres *postgres, const Launcher *launcher)
{
    if (faccessat(postgres->directory_fd, "data", F_OK, 0) == 0)
        return NULL;
    static const char draft[] = HOME "/draft";
    pid_t pid = 0;
    TRY(launch(launcher, (const char *[]){"/bin/rm", "-rf", draft, NULL}, &pid));
    child_wait(pid);
    TRY(launch(launcher,
               (const char *[]){"initdb", "-D", draft, "--username=fleetprof", "--encoding=UTF8",
                                "--no-locale", "--auth-local=trust", "--auth-host=reject", NULL},
               &pid));
    int status = child_wait(pid);
    if (status != 0)
        return ended(postgres, "initdb", status);
    if (renameat(postgres->directory_fd, "draft", postgres->directory_fd, "data") < 0 ||
        fsync(postgres->directory_fd) < 0)
        return error_errno("saving the new database");
    return NULL;
}

Error *postgres_check(Postgres *postgres)
{
    int status = 0;
    if (waitpid(postgres->pid, &status, WNOHANG) == 0)
        return NULL;
    postgres->pid = 0;
    return ended(postgres, "the private PostgreSQL", status);
}

/* The lock file names the server that holds the directory, which may be an earlier one. */
static bool is_serving(const Postgres *postgres)
{
    g_autofree char *path =
        g_strdup_printf("/proc/self/fd/%d/data/postmaster.pid", postgres->directory_fd);
    g_autofree char *lock = NULL;
    return g_file_get_contents(path, &lock, NULL, NULL) &&
           g_ascii_strtoll(lock, NULL, 10) == postgres->pid && PQping(postgres->dsn) == PQPING_OK;
}

static Error *run_server(Postgres *postgres, const Launcher *launcher)
{
    static const char data[] = HOME "/data";
    for (int64_t started = monotonic_ms(); monotonic_ms() - started < START_TIMEOUT_MS;
         g_usleep(20000)) {
        if (!postgres->pid)
            TRY(launch(launcher,
                       (const char *[]){"postgres", "-D", data, "-k", HOME, "--port=5432",
                                        "--listen_addresses=", "--jit=off", "--log_checkpoints=off",
                                        "--log_min_error_statement=panic", NULL},
                       &postgres->pid));
        if (is_serving(postgres))
            return NULL;
        g_autoptr(Error) gone = postgres_check(postgres);
        if (!gone)
            continue;
        /* The server of a collector that was just killed may still be shutting down. */
        if (monotonic_ms() - started > LOCK_TIMEOUT_MS)
            return g_steal_pointer(&gone);
        g_usleep(200000);
    }
    return error_hint(error_new(ERROR_TIMEOUT, "the private PostgreSQL did not start in time"),
                      "see %s", postgres->log_path);
}

Error *postgres_start(const char *directory, Postgres **ret)
{
    g_autoptr(Postgres) postgres = g_new0(Postgres, 1);
    postgres->log_path = g_build_filename(directory, "log", NULL);
    postgres->directory_fd = -1;
    TRY(directory_ensure(directory, 0700));
    postgres->directory_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Whoever can enter the directory can connect. */
    if (postgres->directory_fd < 0 || fchmod(postgres->directory_fd, 0700) < 0)
        return error_errno("opening %s", directory);
    postgres->dsn = g_strdup_printf(
        "host=/proc/self/fd/%d port=5432 user=fleetprof dbname=postgres", postgres->directory_fd);

    g_auto(Launcher) launcher = {0};
    TRY(prepare(directory, postgres, &launcher));
    TRY(create_cluster(postgres, &launcher));
    TRY(run_server(postgres, &launcher));
    *ret = g_steal_pointer(&postgres);
    return NULL;
}

void postgres_stop(Postgres *postgres)
{
    if (!postgres)
        return;
    if (postgres->pid)
        child_stop(postgres->pid, SIGINT, STOP_TIMEOUT_MS);
    fd_close(&postgres->directory_fd);
    g_free(postgres->dsn);
    g_free(postgres->log_path);
    g_free(postgres);
}
