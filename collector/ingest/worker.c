#include "collector/ingest/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/base/sandbox.h"
#include "lib/formats/cores.h"
#include "lib/formats/formats.h"
#include "lib/heap/gcdump.h"
#include "lib/heap/stream.h"
#include "lib/profile/codec.h"
#include "lib/symbols/line_table.h"
#include "lib/wire/status.h"

/* The worker writes an encoded profile and exits with 0, or a problem as JSON and exits with this.
 */
enum { EXIT_REFUSED = 10 };
enum { WORKER_MEMORY_GIB = 4, WORKER_CPU_S = 300 };
enum { WORKER_WALL_MS = 2 * WORKER_CPU_S * 1000, TICK_MS = 1000 };
#define MAX_ANSWER_BYTES GIB
#define MAX_PDB_ANSWER_BYTES (16 * MIB)

#define CONVERT_HEAP "gcdump"
#define FIND_CORE "core"
#define READ_PDB "pdb"

/* A heap is held whole. Its graph is smaller than its trace, and some times its .gcdump. */
static uint64_t memory_for_heap(bool converts)
{
    enum { GRAPH_PER_GCDUMP = 6 };
    uint8_t head[64];
    struct stat file;
    if (fstat(STDIN_FILENO, &file) < 0 ||
        pread(STDIN_FILENO, head, sizeof(head), 0) != sizeof(head))
        return 0;
    if (converts)
        return file.st_size;
    return gcdump_sniff(head, sizeof(head)) ? GRAPH_PER_GCDUMP * (uint64_t)file.st_size : 0;
}

static Error *confine(bool converts)
{
    uint64_t memory_bytes = WORKER_MEMORY_GIB * GIB + memory_for_heap(converts);
    return sandbox_enter(&(Sandbox){.memory_bytes = memory_bytes, .cpu_s = WORKER_CPU_S});
}

static Error *convert_heap(void)
{
    TRY(confine(true));
    g_autoptr(Input) input = NULL;
    TRY(input_from_fd(STDIN_FILENO, &input));
    FILE *output = fdopen(CHILD_EXTRA_FD, "w");
    if (!output)
        return error_errno("opening the .gcdump");
    Error *error = heap_stream_convert(input, output); /* which flushes */
    fclose(output);
    return error;
}

/* Any answer means yes. */
static Error *find_core(void)
{
    TRY(confine(false));
    g_autoptr(Input) input = NULL;
    TRY(input_from_fd(STDIN_FILENO, &input));
    return holds_core(input) ? fd_write_all(STDOUT_FILENO, "y", 1, "the answer") : NULL;
}

/* The input is a question in JSON, a NUL, and the PDB. */
static Error *read_pdb(void)
{
    TRY(confine(false));
    g_autoptr(Input) input = NULL;
    TRY(input_from_fd(STDIN_FILENO, &input));
    g_autofree char *data = g_malloc0(input->size + 1);
    TRY(input_read(input, 0, data, input->size));
    g_autoptr(json_t) question = NULL;
    size_t length = strlen(data);
    TRY(json_parse_object(data, length, &question));
    g_autoptr(GBytes) bytes =
        g_bytes_new_static(data + length + 1, input->size - MIN(length + 1, input->size));
    g_autoptr(Pdb) pdb = NULL;
    TRY(pdb_open(bytes, &pdb));
    const json_t *tokens = json_object_get(question, "tokens");
    g_autoptr(json_t) answer =
        tokens ? line_table_from_pdb(pdb, tokens, json_get_flag(question, "with_text"))
               : pdb_summary(pdb);
    g_autofree char *text = json_to_text(answer);
    return fd_write_all(STDOUT_FILENO, text, strlen(text), "the answer");
}

static Error *read_and_answer(const char *options_json)
{
    TRY(confine(false));
    g_autoptr(json_t) object = NULL;
    TRY(json_parse_object(options_json, strlen(options_json), &object));
    ReadOptions options = read_options_from_json(object);
    g_autoptr(Input) input = NULL;
    TRY(input_from_fd(STDIN_FILENO, &input));
    g_autoptr(Profile) profile = NULL;
    TRY(formats_read(input, &options, &profile));
    g_autoptr(GBytes) encoded = profile_encode(profile);
    return fd_write_all(STDOUT_FILENO, g_bytes_get_data(encoded, NULL), g_bytes_get_size(encoded),
                        "the profile");
}

void worker_main(const char *options_json)
{
    Error *error = strcmp(options_json, CONVERT_HEAP) == 0 ? convert_heap()
                   : strcmp(options_json, FIND_CORE) == 0  ? find_core()
                   : strcmp(options_json, READ_PDB) == 0   ? read_pdb()
                                                           : read_and_answer(options_json);
    if (error)
        json_dumpfd(problem_of_error(error), STDOUT_FILENO, 0);
    _exit(error ? EXIT_REFUSED : 0); /* exit handlers, a leak checker's above all, need ptrace */
}

static Error *collect(int pipe_fd, Tick tick, GByteArray *answer)
{
    int64_t started_ms = monotonic_ms(), ticked_ms = started_ms;
    for (;;) {
        if (poll(&(struct pollfd){pipe_fd, POLLIN}, 1, TICK_MS) > 0) {
            uint8_t chunk[64 * 1024];
            ssize_t size = TEMP_FAILURE_RETRY(read(pipe_fd, chunk, sizeof(chunk)));
            if (size <= 0)
                return size < 0 ? error_errno("reading from the worker") : NULL;
            if (answer->len + (size_t)size > MAX_ANSWER_BYTES)
                return error_new(ERROR_LIMIT,
                                 "the profile is larger than the collector's limit of 1 GiB");
            g_byte_array_append(answer, chunk, size);
        }
        if (monotonic_ms() - started_ms > WORKER_WALL_MS)
            return error_new(ERROR_TIMEOUT, "reading it took over %d seconds",
                             WORKER_WALL_MS / 1000);
        if (monotonic_ms() - ticked_ms >= TICK_MS) {
            ticked_ms = monotonic_ms();
            TRY(tick_call(tick));
        }
    }
}

static Error *interpret(int status, const GByteArray *answer)
{
    if (status == 0)
        return NULL;
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_REFUSED) {
        g_autoptr(json_t) problem = json_loadb((const char *)answer->data, answer->len, 0, NULL);
        Error *error = error_of_problem(json_get_integer(problem, "status"), problem);
        if (error->code != ERROR_BAD_DATA && error->code != ERROR_LIMIT &&
            error->code != ERROR_MISUSE)
            error->code = ERROR_FAILED;
        return error;
    }
    g_autofree char *how = child_describe(status);
    return error_new(
        ERROR_FAILED,
        "the worker that read it ended with %s; a worker may use %d GiB and %d seconds of CPU", how,
        WORKER_MEMORY_GIB, WORKER_CPU_S);
}

static Error *run_worker(const char *task, int fd, int output, Tick tick, GByteArray *answer)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno("starting a worker");
    AUTO_FD from_worker = ends[0];
    AUTO_FD to_parent = ends[1];

    ChildSpec child = {
        .arguments = (const char *[]){"/proc/self/exe", WORKER_COMMAND, task, NULL},
        .environment = (const char *[]){"TMPDIR=/var/tmp", NULL}, /* /tmp may be memory */
        .directory = "/",
        .stdin_fd = fd,
        .stdout_fd = to_parent,
        .extra_fd = output,
        .own_session = true,
        .death_signal = SIGKILL,
    };
    pid_t pid = 0;
    TRY(child_start(&child, &pid));
    fd_close(&to_parent);

    Error *error = collect(from_worker, tick, answer);
    int status = error ? child_stop(pid, SIGKILL, 0) : child_stop(pid, 0, 10000);
    return error ?: interpret(status, answer);
}

Error *worker_read(int fd, const ReadOptions *options, Tick tick, Profile **ret)
{
    g_autoptr(json_t) object = read_options_to_json(options);
    g_autofree char *options_json = json_to_text(object);
    g_autoptr(GByteArray) answer = g_byte_array_new();
    TRY(run_worker(options_json, fd, 0, tick, answer));
    return profile_decode(answer->data, answer->len, ret);
}

Error *worker_convert_heap(int fd, int output, Tick tick)
{
    g_autoptr(GByteArray) answer = g_byte_array_new();
    return run_worker(CONVERT_HEAP, fd, output, tick, answer);
}

Error *worker_find_core(int fd, Tick tick, bool *ret)
{
    g_autoptr(GByteArray) answer = g_byte_array_new();
    TRY(run_worker(FIND_CORE, fd, 0, tick, answer));
    *ret = answer->len > 0;
    return NULL;
}

static Error *ask_about_pdb(GBytes *pdb, const json_t *question, Tick tick, json_t **ret)
{
    g_autofree char *text = json_to_text(question);
    AUTO_FD fd = -1;
    TRY(file_scratch(&fd) ?: fd_write_all(fd, text, strlen(text) + 1, "a temporary file"));
    TRY(fd_write_all(fd, g_bytes_get_data(pdb, NULL), g_bytes_get_size(pdb), "a temporary file"));
    g_autoptr(GByteArray) answer = g_byte_array_new();
    TRY(run_worker(READ_PDB, fd, 0, tick, answer));
    if (answer->len > MAX_PDB_ANSWER_BYTES)
        return error_new(ERROR_LIMIT, "its lines are past the limit of 16 MiB");
    return json_parse_object((const char *)answer->data, answer->len, ret);
}

Error *worker_summarize_pdb(GBytes *pdb, json_t **ret)
{
    g_autoptr(json_t) question = json_object();
    return ask_about_pdb(pdb, question, (Tick){0}, ret);
}

Error *worker_read_lines(GBytes *pdb, const json_t *tokens, bool with_text, Tick tick,
                         json_t **ret_table)
{
    g_autoptr(json_t) question = json_pack("{sO sb}", "tokens", tokens, "with_text", with_text);
    return ask_about_pdb(pdb, question, tick, ret_table);
}
