/*
 * The helper that makes an image's table: this program again, in a sandbox, with nothing but the
 * descriptors that it is handed. What it writes is sealed before it is read, and is not trusted.
 */
#pragma once

#include "lib/base/error.h"

#define IMAGE_HELPER_COMMAND "convert-image"

/** What the program does when its first argument is IMAGE_HELPER_COMMAND; `words` follow that. */
G_NORETURN void image_helper_main(char **words);

/** This thread waits for helpers only until shortly after `is_overdue`, which may be NULL. */
void image_helper_set_deadline(bool (*is_overdue)(void *context), void *context);

/** ERROR_TIMEOUT when this thread, which has waited for a file since then, can do so no longer. */
Error *image_helper_check_deadline(int64_t since_ms);

/**
 * Gives a sealed file with the table. `debug_fd` may be -1. ERROR_BAD_DATA means that the helper
 * refused the file, crashed on it or ran into a limit, so that trying again is no use.
 */
Error *image_helper_convert_elf(int elf_fd, int debug_fd, int *ret_table_fd);

Error *image_helper_convert_kallsyms(int kallsyms_fd, int *ret_table_fd);

/*
 * For another job under the same rules. `words` follow `command`, and end with NULL. The helper has
 * `fd` as its input and `extra_fd`, unless -1, as CHILD_EXTRA_FD. It enters the sandbox, writes its
 * answer, and exits with what went wrong, or NULL.
 */
Error *image_helper_run(const char *command, const char *const *words, int fd, int extra_fd,
                        int *ret_answer_fd);
Error *image_helper_enter_sandbox(int extra_fd);
G_NORETURN void image_helper_exit(const Error *error);
