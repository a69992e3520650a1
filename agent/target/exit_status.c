#include "agent/target/exit_status.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "lib/base/files.h"

/* From linux/pidfd.h of 6.15, which build machines may lack. */
typedef struct {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_code;
} PidfdInfo;
#define GET_PIDFD_INFO _IOWR(0xff, 11, PidfdInfo)
enum { INFO_HAS_EXIT = 1 << 3 };

/* Headers differ in where they declare these. */
#define EVENT_NONE 0U
#define EVENT_EXIT 0x80000000U

enum { EVENT_OFFSET = NLMSG_HDRLEN + sizeof(struct cn_msg), MAX_EVENT_WAIT_MS = 100 };

struct ExitWitness {
    const Proc *proc;
    bool may_see_zombie; /* to those who may not, its status reads 0 */
    int pidfd, events;   /* or -1 */
    bool is_subscribed, has_heard_leader;
    int heard_status;
};

static bool pidfd_keeps_status(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "6.15") >= 0;
}

static bool send_request(int events, enum proc_cn_mcast_op request)
{
    uint8_t message[EVENT_OFFSET + sizeof(request)];
    struct nlmsghdr header = {.nlmsg_len = sizeof(message), .nlmsg_type = NLMSG_DONE};
    struct cn_msg address = {.id = {CN_IDX_PROC, CN_VAL_PROC}, .len = sizeof(request)};
    memcpy(message, &header, sizeof(header));
    memcpy(message + NLMSG_HDRLEN, &address, sizeof(address));
    memcpy(message + EVENT_OFFSET, &request, sizeof(request));
    return send(events, message, sizeof(message), 0) == (ssize_t)sizeof(message);
}

/* The kernel ignores a request from another pid or user namespace, so only its answer counts. */
static void subscribe(ExitWitness *witness)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, EVENT_OFFSET + offsetof(struct proc_event, what)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, EVENT_NONE, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(EVENT_EXIT), 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 EVENT_OFFSET + offsetof(struct proc_event, event_data.exit.process_tgid)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(witness->proc->pid), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog filter = {G_N_ELEMENTS(steps), steps};
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = CN_IDX_PROC};
    int fd = witness->events =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_CONNECTOR);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) == 0 &&
        bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        send_request(fd, PROC_CN_MCAST_LISTEN))
        exit_witness_listen(witness);
    if (!witness->is_subscribed)
        fd_close(&witness->events);
}

ExitWitness *exit_witness_new(const Proc *proc, unsigned means)
{
    ExitWitness *witness = g_new(ExitWitness, 1);
    *witness = (ExitWitness){proc, .pidfd = -1, .events = -1};
    g_autofree char *executable = proc_read_link(proc, "exe"); /* it takes the same right */
    witness->may_see_zombie = means & EXIT_BY_ZOMBIE && executable;
    if (means & EXIT_BY_PIDFD && pidfd_keeps_status())
        witness->pidfd = (int)syscall(SYS_pidfd_open, proc->pid, 0);
    if (means & EXIT_BY_EVENTS && witness->pidfd < 0)
        subscribe(witness);
    return witness;
}

void exit_witness_free(ExitWitness *witness)
{
    if (!witness)
        return;
    if (witness->events >= 0) /* older kernels go on making events after a mere close */
        send_request(witness->events, PROC_CN_MCAST_IGNORE);
    fd_close(&witness->events);
    fd_close(&witness->pidfd);
    g_free(witness);
}

bool exit_witness_is_sure(const ExitWitness *witness)
{
    return witness->pidfd >= 0 || witness->events >= 0;
}

void exit_witness_listen(ExitWitness *witness)
{
    uint8_t message[EVENT_OFFSET + sizeof(struct proc_event)];
    while (witness->events >= 0) {
        struct sockaddr_nl sender = {0};
        ssize_t size = recvfrom(witness->events, message, sizeof(message), 0,
                                (struct sockaddr *)&sender, &(socklen_t){sizeof(sender)});
        if (size < 0)
            return;
        if (size != (ssize_t)sizeof(message) || sender.nl_pid != 0)
            continue;
        struct proc_event event;
        memcpy(&event, message + EVENT_OFFSET, sizeof(event));
        if (event.what == EVENT_NONE) {
            witness->is_subscribed |= event.event_data.ack.err == 0;
            continue;
        }
        /* When a process ends, each thread has its status; one that ends alone has 0. */
        if (!witness->has_heard_leader || witness->heard_status == 0)
            witness->heard_status = (int)event.event_data.exit.exit_code;
        witness->has_heard_leader |= event.event_data.exit.process_pid == witness->proc->pid;
    }
}

static bool ask_zombie(const ExitWitness *witness, int *ret_status)
{
    StatFields stat;
    if (!witness->may_see_zombie || !proc_read_stat_fields(witness->proc->fd, "stat", &stat) ||
        stat.state != 'Z')
        return false;
    *ret_status = (int)stat.numbers[STAT_EXIT_CODE];
    return true;
}

static bool ask_pidfd(const ExitWitness *witness, int *ret_status)
{
    PidfdInfo info = {.mask = INFO_HAS_EXIT};
    if (witness->pidfd < 0 || ioctl(witness->pidfd, GET_PIDFD_INFO, &info) < 0 ||
        !(info.mask & INFO_HAS_EXIT))
        return false;
    *ret_status = info.exit_code;
    return true;
}

bool exit_witness_tell(ExitWitness *witness, int *ret_status)
{
    /* The event follows the end by a moment, and so does a reaping. */
    for (int tries = exit_witness_is_sure(witness) ? 10 : 1; tries > 0; tries--) {
        if (ask_zombie(witness, ret_status) || ask_pidfd(witness, ret_status))
            return true;
        exit_witness_listen(witness);
        if (witness->has_heard_leader) {
            *ret_status = witness->heard_status;
            return true;
        }
        if (tries > 1)
            poll(&(struct pollfd){witness->events, POLLIN}, 1, MAX_EVENT_WAIT_MS);
    }
    return false;
}
