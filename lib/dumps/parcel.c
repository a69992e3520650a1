#include "lib/dumps/parcel.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_PARCEL_BYTES = 128 * 1024 };

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} Rights;

bool parcel_send(int socket, const json_t *content, int fd)
{
    g_autofree char *text = json_to_text(content);
    if (fd < 0) /* the only way that the sandbox allows */
        return TEMP_FAILURE_RETRY(write(socket, text, strlen(text))) > 0;
    Rights rights = {.space = {0}};
    rights.header = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
    struct msghdr packet = {.msg_iov = &(struct iovec){text, strlen(text)},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = sizeof(rights)};
    return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) > 0;
}

json_t *parcel_receive(int socket, int *ret_fd)
{
    g_autofree char *text = g_malloc(MAX_PARCEL_BYTES);
    Rights rights = {.space = {0}};
    struct msghdr packet = {.msg_iov = &(struct iovec){text, MAX_PARCEL_BYTES},
                            .msg_iovlen = 1,
                            .msg_control = ret_fd ? &rights : NULL,
                            .msg_controllen = ret_fd ? sizeof(rights) : 0};
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));
    if (ret_fd)
        *ret_fd = -1;
    if (ret_fd && size > 0 && CMSG_FIRSTHDR(&packet))
        memcpy(ret_fd, CMSG_DATA(&rights.header), sizeof(*ret_fd));
    return size > 0 ? json_loadb(text, size, 0, NULL) : NULL;
}
