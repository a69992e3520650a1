#include "lib/base/sandbox.h"

#include <errno.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#define THIS_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define THIS_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#ifndef __has_feature
#define __has_feature(name) 0
#endif

enum { NOBODY = 65534, FIRST_X32_CALL = 0x40000000 };

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define FEIGN BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 0)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE_CALL(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), REFUSE
#define FEIGN_CALL(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), FEIGN
#define ALLOW_CALL(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), ALLOW

static struct sock_filter no_reaching_out[] = {
    LOAD(arch),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, THIS_ARCHITECTURE, 1, 0),
    REFUSE,
    LOAD(nr),
    BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_X32_CALL, 0, 1),
    REFUSE,
    REFUSE_CALL(socket),
    REFUSE_CALL(execve),
    REFUSE_CALL(execveat),
    REFUSE_CALL(ptrace),
    REFUSE_CALL(process_vm_readv),
    REFUSE_CALL(process_vm_writev),
    REFUSE_CALL(pidfd_getfd),
    REFUSE_CALL(io_uring_setup),
    REFUSE_CALL(kill),
    ALLOW,
};

/* Goes on top of the other filter, which checks the architecture. glibc's fstat is newfstatat. */
static struct sock_filter descriptors_only[] = {
    LOAD(nr),
    ALLOW_CALL(read),
    ALLOW_CALL(pread64),
    ALLOW_CALL(write),
    ALLOW_CALL(lseek),
    ALLOW_CALL(fstat),
    ALLOW_CALL(newfstatat),
    ALLOW_CALL(dup),
    ALLOW_CALL(close),
    ALLOW_CALL(brk),
    ALLOW_CALL(mmap),
    ALLOW_CALL(mremap),
    ALLOW_CALL(munmap),
    ALLOW_CALL(mprotect),
    ALLOW_CALL(madvise),
    ALLOW_CALL(futex),
    ALLOW_CALL(sysinfo),
    ALLOW_CALL(sigaltstack),
    ALLOW_CALL(rt_sigprocmask),
    ALLOW_CALL(rt_sigreturn),
    ALLOW_CALL(exit_group),
    REFUSE,
};

/*
 * Goes before those rules. A feigned call does nothing and returns 0, which for openat is stdin.
 * The others are what .NET's libraries need as they start.
 */
static struct sock_filter loading_stdin[] = {
    LOAD(nr), FEIGN_CALL(openat), ALLOW_CALL(getpid), ALLOW_CALL(gettid), FEIGN_CALL(pipe2),
};

static Error *install_filter(struct sock_filter *rules, size_t count)
{
    struct sock_fprog filter = {count, rules};
    /* EINVAL is a kernel without seccomp; the other limits still hold there. */
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0 && errno != EINVAL)
        return error_errno("installing the system call filter");
    return NULL;
}

/* Fails only where the inherited limit is lower already. */
static void limit(int resource, rlim_t soft, rlim_t hard)
{
    setrlimit(resource, &(struct rlimit){soft, hard});
}

static Error *drop_privileges(void)
{
    /* Root of a user namespace may have no other account to change to. */
    if (geteuid() == 0 && setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Such a root keeps its capabilities, and so does a user who was given some. */
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno("giving up privileges");
    return NULL;
}

Error *sandbox_enter(const Sandbox *sandbox)
{
    limit(RLIMIT_CORE, 0, 0);
    limit(RLIMIT_CPU, sandbox->cpu_s, sandbox->cpu_s + 1);
#if !defined(__SANITIZE_ADDRESS__) && !__has_feature(address_sanitizer) /* it takes terabytes */
    limit(RLIMIT_AS, sandbox->memory_bytes, sandbox->memory_bytes);
#endif
    if (sandbox->file_bytes)
        limit(RLIMIT_FSIZE, sandbox->file_bytes, sandbox->file_bytes);
    TRY(drop_privileges());
    TRY(install_filter(no_reaching_out, G_N_ELEMENTS(no_reaching_out)));
    if (sandbox->loads_stdin) {
        struct sock_filter both[G_N_ELEMENTS(loading_stdin) + G_N_ELEMENTS(descriptors_only)];
        memcpy(mempcpy(both, loading_stdin, sizeof(loading_stdin)), descriptors_only,
               sizeof(descriptors_only));
        return install_filter(both, G_N_ELEMENTS(both));
    }
    if (sandbox->descriptors_only)
        return install_filter(descriptors_only, G_N_ELEMENTS(descriptors_only));
    return NULL;
}
