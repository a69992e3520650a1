/*
 * usage: without CALL ERRNO COMMAND...
 * Runs a command under a seccomp filter that fails one system call, as a container's profile would.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int call_number(const char *name)
{
    if (strcmp(name, "openat2") == 0)
        return SYS_openat2;
    if (strcmp(name, "memfd_create") == 0)
        return SYS_memfd_create;
    return strcmp(name, "perf_event_open") == 0 ? SYS_perf_event_open : -1;
}

int main(int argc, char **argv)
{
    if (argc < 4 || call_number(argv[1]) < 0)
        return 2;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call_number(argv[1]), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | strtol(argv[2], NULL, 10)),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof(rules) / sizeof(*rules), rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execvp(argv[3], argv + 3);
    perror("without");
    return 1;
}
