#include "agent/sampler/images.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/sampler/image_files.h"
#include "agent/sampler/image_helper.h"
#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum { MAX_IDLE_BYTES = 12 * MIB, MAX_HELD_BYTES = 1 * GIB, MAX_FILES = 4096 };

/* A debug file may have been installed since, or the host have been too busy for the helper. */
enum { SECOND_LOOK_MS = 10 * 60 * 1000 };

/* Samples pile up while a capture waits for a download. */
enum { PATIENCE_MS = 1000 };

enum { DEADLINE_CHECK_US = 50000 };

/* Containers see one file under many identities, so equal tables are kept once. */
typedef struct {
    char *digest;
    Image *image;
    int64_t used_ms;
} Table;

/* What became of a file. While the helper runs it has neither a digest nor a failure. */
typedef struct {
    char *digest, *failure;
    int64_t made_ms;
} Outcome;

typedef struct {
    const Proc *proc;
    const char *path; /* NULL for the kernel */
    int fd;
    int64_t patience_ms;
    const char *root; /* as identify_root gave it at the start */
    int table_fd;
    bool was_hurried; /* there was no time for a debug file */
} Request;

static struct {
    GMutex lock;
    GCond settled;
    GHashTable *outcomes; /* by the file's identity */
    GHashTable *tables;   /* by digest */
    uint64_t bytes;
} cache;

static void free_table(void *data)
{
    Table *table = data;
    cache.bytes -= image_size(table->image);
    image_unref(table->image);
    g_free(table->digest);
    g_free(table);
}

static void free_outcome(void *data)
{
    Outcome *outcome = data;
    g_free(outcome->digest);
    g_free(outcome->failure);
    g_free(outcome);
}

static GMutexLocker *lock_cache(void)
{
    GMutexLocker *locker = g_mutex_locker_new(&cache.lock);
    if (!cache.tables) {
        cache.outcomes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_outcome);
        cache.tables = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_table);
    }
    return locker;
}

static bool is_settled(const Outcome *outcome)
{
    return outcome->digest || outcome->failure;
}

static int compare_newest_first(const void *a, const void *b)
{
    int64_t left = ((const Table *)a)->used_ms, right = ((const Table *)b)->used_ms;
    return (left < right) - (left > right);
}

static void evict(void)
{
    g_autoptr(GList) tables =
        g_list_sort(g_hash_table_get_values(cache.tables), compare_newest_first);
    uint64_t idle_bytes = 0;
    for (const GList *item = tables; item; item = item->next) {
        const Table *table = item->data;
        if (image_is_shared(table->image))
            continue;
        if (idle_bytes + image_size(table->image) > MAX_IDLE_BYTES)
            g_hash_table_remove(cache.tables, table->digest);
        else
            idle_bytes += image_size(table->image);
    }
    if (g_hash_table_size(cache.outcomes) <= MAX_FILES)
        return;
    GHashTableIter outcomes;
    g_hash_table_iter_init(&outcomes, cache.outcomes);
    for (void *outcome; g_hash_table_iter_next(&outcomes, NULL, &outcome);)
        if (is_settled(outcome))
            g_hash_table_iter_remove(&outcomes);
}

/* A process chooses the debug files in its root, so they must name nothing for other roots. */
static char *identify_root(const Proc *proc)
{
    struct stat root = {0}, mounts = {0};
    if (!proc || fstatat(proc->fd, "root", &root, 0) < 0 ||
        fstatat(proc->fd, "ns/mnt", &mounts, 0) < 0) {
        stat("/", &root);
        stat("/proc/self/ns/mnt", &mounts);
    }
    return g_strdup_printf("%ju %ju %ju", (uintmax_t)root.st_dev, (uintmax_t)root.st_ino,
                           (uintmax_t)mounts.st_ino);
}

static bool use_debug_file(void *context, int debug_fd)
{
    Request *request = context;
    g_autofree char *root = identify_root(request->proc);
    if (request->root && strcmp(root, request->root) != 0)
        return false;
    int table_fd = -1;
    g_autoptr(Error) error = image_helper_convert_elf(request->fd, debug_fd, &table_fd);
    request->was_hurried |= error && error->code == ERROR_TIMEOUT;
    if (error)
        return false;
    fd_close(&request->table_fd);
    request->table_fd = table_fd;
    return true;
}

/* Only the helper can tell which debug file to look for, so a file that has one is read twice. */
static Error *make_table(Request *request)
{
    if (!request->path)
        return image_helper_convert_kallsyms(request->fd, &request->table_fd);
    TRY(image_helper_convert_elf(request->fd, -1, &request->table_fd));
    g_autoptr(Image) plain = NULL;
    TRY(image_open(request->table_fd, &plain));
    if (!image_has_all_symbols(plain))
        image_file_find_debug(request->proc, request->path, plain, request->patience_ms,
                              use_debug_file, request);
    return NULL;
}

/* Read, not mapped, so that the pages do not become ours. */
static char *digest_of(int fd)
{
    crypto_generichash_state state;
    uint8_t chunk[16 * 1024], digest[crypto_generichash_BYTES];
    crypto_generichash_init(&state, NULL, 0, sizeof(digest));
    for (ssize_t at = 0, size; (size = pread(fd, chunk, sizeof(chunk), at)) > 0; at += size)
        crypto_generichash_update(&state, chunk, size);
    crypto_generichash_final(&state, digest, sizeof(digest));
    return text_hex(digest, sizeof(digest));
}

static Error *keep_table(int fd, const char *digest, Image **ret)
{
    Table *table = g_hash_table_lookup(cache.tables, digest);
    if (!table) {
        g_autoptr(Image) image = NULL;
        TRY(image_open(fd, &image));
        if (cache.bytes + image_size(image) > MAX_HELD_BYTES)
            return error_new(ERROR_LIMIT, "the symbols in use already take 1 GiB");
        cache.bytes += image_size(image);
        table = g_new(Table, 1);
        *table = (Table){g_strdup(digest), g_steal_pointer(&image)};
        g_hash_table_insert(cache.tables, table->digest, table);
    }
    table->used_ms = monotonic_ms();
    *ret = image_ref(table->image);
    return NULL;
}

/* Leaves *ret NULL when it falls to the caller to make the table, and then to settle the matter. */
static Error *look_up_or_claim(const char *identity, Image **ret)
{
    g_autoptr(GMutexLocker) locker = lock_cache();
    const Outcome *outcome;
    int64_t since_ms = monotonic_ms();
    while ((outcome = g_hash_table_lookup(cache.outcomes, identity)) && !is_settled(outcome)) {
        TRY(image_helper_check_deadline(since_ms));
        g_cond_wait_until(&cache.settled, &cache.lock, g_get_monotonic_time() + DEADLINE_CHECK_US);
    }

    bool is_recent = outcome && monotonic_ms() - outcome->made_ms < SECOND_LOOK_MS;
    if (is_recent && outcome->failure)
        return error_new(ERROR_BAD_DATA, "%s", outcome->failure);
    Table *table =
        outcome && outcome->digest ? g_hash_table_lookup(cache.tables, outcome->digest) : NULL;
    if (table &&
        (is_recent || image_is_shared(table->image) || image_has_all_symbols(table->image))) {
        table->used_ms = monotonic_ms();
        *ret = image_ref(table->image);
        return NULL;
    }
    g_hash_table_insert(cache.outcomes, g_strdup(identity), g_new0(Outcome, 1));
    return NULL;
}

static Error *find(const char *identity, Request request, Image **ret)
{
    Image *image = NULL;
    TRY(look_up_or_claim(identity, &image));
    if (image) {
        *ret = image;
        return NULL;
    }
    request.table_fd = -1;
    Error *error = make_table(&request);
    AUTO_FD table_fd = request.table_fd;
    g_autofree char *digest = error ? NULL : digest_of(table_fd);

    g_autoptr(GMutexLocker) locker = lock_cache();
    error = error ?: keep_table(table_fd, digest, ret);
    Outcome *outcome = g_hash_table_lookup(cache.outcomes, identity);
    outcome->made_ms = monotonic_ms() - (request.was_hurried ? SECOND_LOOK_MS : 0);
    if (!error)
        outcome->digest = g_steal_pointer(&digest);
    else if (error->code == ERROR_BAD_DATA)
        outcome->failure = g_strdup(error->message);
    else
        g_hash_table_remove(cache.outcomes, identity);
    g_cond_broadcast(&cache.settled);
    evict();
    return error;
}

static Error *find_mapped(const Proc *proc, const MappedFile *file, int64_t patience_ms,
                          Image **ret)
{
    AUTO_FD fd = -1;
    if (strcmp(file->path, "[vdso]") == 0) {
        if (file->start && file->start <= UINT32_MAX)
            return error_new(ERROR_BAD_DATA, "it is that of a 32-bit process");
        TRY(image_file_open_vdso(&fd));
        return find("vdso", (Request){NULL, file->path, fd}, ret);
    }
    TRY(image_file_open_mapped(proc, file, &fd));
    struct stat found;
    if (fstat(fd, &found) < 0)
        return error_errno("opening it");
    g_autofree char *root = identify_root(proc);
    /* Inodes are used again, and builds fake the time of modification; that of change is true. */
    g_autofree char *identity = g_strdup_printf(
        "%ju %ju %jd %jd.%ld %s", (uintmax_t)found.st_dev, (uintmax_t)found.st_ino,
        (intmax_t)found.st_size, (intmax_t)found.st_ctim.tv_sec, found.st_ctim.tv_nsec, root);
    return find(identity, (Request){proc, file->path, fd, patience_ms, root}, ret);
}

Error *images_find(const Proc *proc, const MappedFile *file, Image **ret)
{
    return error_wrap(find_mapped(proc, file, PATIENCE_MS, ret), "reading %s", file->path);
}

void images_prepare(const Proc *proc, const MappedFile *file, int64_t patience_ms)
{
    g_autoptr(Image) image = NULL;
    error_free(find_mapped(proc, file, patience_ms, &image));
}

/* Changes when a module is loaded or unloaded. Lines are "NAME SIZE USERS … ADDRESS [TAINTS]". */
static char *identify_kernel(void)
{
    g_autoptr(GString) modules = proc_read(AT_FDCWD, "/proc/modules", MIB);
    uint32_t hash = 0;
    for (char *rest = modules ? modules->str : NULL, *line; (line = strsep(&rest, "\n"));) {
        hash = hash * 31 + g_str_hash(strstr(line, " 0x") ?: "");
        hash = hash * 31 + g_str_hash(strsep(&line, " "));
    }
    return g_strdup_printf("kernel %" PRIx32, hash);
}

Error *images_find_kernel(Image **ret)
{
    /* Whoever opens the file decides whether it shows addresses, not who reads it. */
    AUTO_FD fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    g_autofree char *identity = identify_kernel();
    Error *error =
        fd < 0 ? error_errno("opening /proc/kallsyms") : find(identity, (Request){.fd = fd}, ret);
    return error_hint(error_wrap(error, "reading the kernel's symbols"),
                      "they need root or CAP_SYSLOG, and kernel.kptr_restrict below 2");
}

void images_trim(void)
{
    g_autoptr(GMutexLocker) locker = lock_cache();
    evict();
    GHashTableIter tables;
    g_hash_table_iter_init(&tables, cache.tables);
    for (void *table; g_hash_table_iter_next(&tables, NULL, &table);)
        if (!image_is_shared(((Table *)table)->image))
            image_rest(((Table *)table)->image);
}
