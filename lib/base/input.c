#include "lib/base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"

static Error *too_large(void)
{
    return error_new(ERROR_LIMIT, "the input is larger than the limit of %" PRIu64 " GiB",
                     MAX_INPUT_BYTES / GIB);
}

static Error *copy_to_scratch(int pipe_fd, int *ret_fd, uint64_t *ret_size)
{
    AUTO_FD scratch = -1;
    TRY(file_scratch(&scratch));
    uint64_t total = 0;
    char chunk[64 * 1024];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(pipe_fd, chunk, sizeof(chunk))));) {
        if (size < 0)
            return error_errno("reading the input");
        total += size;
        if (total > MAX_INPUT_BYTES)
            return too_large();
        TRY(fd_write_all(scratch, chunk, size, "a temporary copy of the input"));
    }
    *ret_fd = g_steal_fd(&scratch);
    *ret_size = total;
    return NULL;
}

Error *input_from_fd(int fd, Input **ret)
{
    AUTO_FD given = fd;
    struct stat status;
    if (fstat(given, &status) < 0)
        return error_errno("reading the input");
    if (S_ISDIR(status.st_mode))
        return error_new(ERROR_BAD_DATA, "it is a directory, not a file");
    if ((uint64_t)status.st_size > MAX_INPUT_BYTES)
        return too_large();

    Input input = {.size = status.st_size};
    if (S_ISREG(status.st_mode))
        input.fd = g_steal_fd(&given);
    else if (S_ISCHR(status.st_mode) && !isatty(given)) /* /dev/zero would never end */
        return error_new(ERROR_BAD_DATA, "it is a device, not a file");
    else
        TRY(copy_to_scratch(given, &input.fd, &input.size));
    *ret = g_memdup2(&input, sizeof(input));
    return NULL;
}

Error *input_open(const char *path, Input **ret)
{
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno("opening %s", path);
    return error_wrap(input_from_fd(fd, ret), "reading %s", is_stdin ? "stdin" : path);
}

Input *input_from_memory(const void *data, size_t size)
{
    Input input = {.size = size, .fd = -1, .memory = data ?: ""};
    return g_memdup2(&input, sizeof(input));
}

Error *input_read(const Input *input, uint64_t offset, void *buffer, size_t size)
{
    if (offset > input->size || size > input->size - offset)
        return error_new(ERROR_BAD_DATA,
                         "the file is cut off: need %zu bytes at offset %" PRIu64
                         ", but it ends at %" PRIu64,
                         size, offset, input->size);
    if (input->memory) {
        if (size)
            memcpy(buffer, input->memory + offset, size);
        return NULL;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(input->fd, (char *)buffer + done, size - done, (off_t)(offset + done)));
        if (got < 0)
            return error_errno("reading at offset %" PRIu64, offset + done);
        if (got == 0)
            return error_new(ERROR_BAD_DATA, "the file shrank while it was being read");
        done += got;
    }
    return NULL;
}

void input_free(Input *input)
{
    if (input)
        fd_close(&input->fd);
    g_free(input);
}
