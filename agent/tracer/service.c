#include "agent/tracer/service.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "agent/tracer/modules.h"
#include "agent/tracer/requests.h"
#include "agent/tracer/tree.h"

enum { GREETING_MS = 30000, SHUTDOWN_WAIT_S = 2, BACKLOG = 8, RETRY_MS = 1000 };

static int listener = -1, agent = -1, wake_fd = -1;
static char socket_path[PATH_MAX];
static pid_t owner;
static int64_t deadline_ms; /* of the agent's connection; 0 for none */
static Request request;
static Answer answer;

/* Held by the thread whenever it may call the runtime. */
static pthread_mutex_t runtime_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool shut_down;

/* Through the directory's descriptor, since its path may be too long for an address. */
static bool bind_in(const char *directory, const char *name)
{
    int place = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", place, name);
    unlinkat(place, name, 0); /* of an earlier process with our pid */
    bool bound = place >= 0 && fchmod(listener, 0600) == 0 &&
                 bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0;
    close(place);
    return bound;
}

bool service_listen(const char *directory)
{
    char pid_namespace[32] = "", name[72];
    if (readlink("/proc/self/ns/pid", pid_namespace, sizeof(pid_namespace) - 1) < 0)
        return false;
    owner = getpid();
    snprintf(name, sizeof(name), TRACER_SOCKET_FORMAT, owner, pid_namespace);
    snprintf(socket_path, sizeof(socket_path), "%s/%s", directory, name);
    listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (listener >= 0 && wake_fd >= 0 && bind_in(directory, name) && listen(listener, BACKLOG) == 0)
        return true;
    close(listener);
    close(wake_fd);
    return false;
}

static bool send_answer(int fd)
{
    ssize_t size = (ssize_t)(sizeof(answer.head) + answer.data_bytes);
    return send(fd, &answer, size, MSG_NOSIGNAL | MSG_DONTWAIT) == size;
}

static void hang_up(void)
{
    request_end_capture();
    close(agent);
    agent = -1;
    deadline_ms = 0;
}

static void take_connection(void)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        if (errno != EAGAIN) /* out of descriptors, which must not make us spin */
            poll(NULL, 0, RETRY_MS / 10);
    } else if (agent >= 0) {
        answer_refuse(&answer, "another capture is counting in it");
        send_answer(fd);
        close(fd);
    } else {
        agent = fd;
        deadline_ms = clock_now_ms() + GREETING_MS;
    }
}

static bool receive_request(void)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct iovec content = {&request, offsetof(Request, offset_count)};
    struct msghdr message = {.msg_iov = &content,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    ssize_t size = recvmsg(agent, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = size >= 0 ? CMSG_FIRSTHDR(&message) : NULL;
    request.memory_fd = -1;
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len >= CMSG_LEN(sizeof(int)))
        memcpy(&request.memory_fd, CMSG_DATA(rights), sizeof(int));
    if (size < (ssize_t)sizeof(request.head))
        return false;
    request.offset_count = (size - sizeof(request.head)) / sizeof(*request.offsets);
    return true;
}

static void serve_request(bool at_start_up)
{
    bool good = receive_request();
    if (good) {
        deadline_ms = request.head.limit_ms ? clock_now_ms() + request.head.limit_ms : 0;
        request.at_start_up = at_start_up;
        request_answer(&request, &answer);
    }
    if (request.memory_fd >= 0)
        close(request.memory_fd);
    if (!good || !send_answer(agent) || request.head.verb == TRACER_STOP)
        hang_up();
}

static bool await_input(int fd)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN}, 1, GREETING_MS)) == 1;
}

void service_greet(void)
{
    if (await_input(listener))
        take_connection();
    if (agent >= 0 && await_input(agent))
        serve_request(true);
}

static int time_left_ms(void)
{
    int64_t left_ms = deadline_ms - clock_now_ms();
    return !deadline_ms ? -1 : left_ms < 0 ? 0 : left_ms > INT_MAX ? INT_MAX : (int)left_ms;
}

static void react(int from_agent, int from_listener, int woken)
{
    if ((from_listener | woken) & POLLNVAL) { /* the program closed what it does not own */
        request_end_capture();
        shut_down = true;
        return;
    }
    if (time_left_ms() == 0)
        hang_up();
    else if (from_agent)
        serve_request(false);
    if (woken && eventfd_read(wake_fd, &(eventfd_t){0}) == 0 && agent < 0)
        request_end_capture();
    if (from_listener)
        take_connection();
}

static void *serve(void *unused)
{
    prctl(PR_SET_NAME, TRACER_THREAD);
    while (!shut_down) {
        struct pollfd watched[] = {{agent, POLLIN}, {listener, POLLIN}, {wake_fd, POLLIN}};
        if (poll(watched, 3, time_left_ms()) < 0)
            poll(NULL, 0, RETRY_MS);
        pthread_mutex_lock(&runtime_lock);
        if (!shut_down)
            react(watched[0].revents, watched[1].revents, watched[2].revents);
        pthread_mutex_unlock(&runtime_lock);
    }
    return NULL;
}

bool service_start(void)
{
    if (thread_start(serve))
        return true;
    hang_up();
    close(listener);
    return false;
}

void service_wake(void)
{
    if (!shut_down)
        eventfd_write(wake_fd, 1);
}

void service_shut_down(void)
{
    shut_down = true;
    tree_stop();
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += SHUTDOWN_WAIT_S;
    if (pthread_mutex_timedlock(&runtime_lock, &limit) == 0) {
        modules_forget();
        pthread_mutex_unlock(&runtime_lock);
    }
    if (owner == getpid())
        unlink(socket_path);
}
