/* A data access library that crashes, with SIGSEGV if it was confined and with SIGILL if not. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

int DllMain(void);
int CLRDataCreateInstance(void);

static int is_confined;

__attribute__((constructor)) static void look_around(void)
{
    char byte;
    is_confined = read(open("/proc/self/status", O_RDONLY), &byte, 1) < 0 &&
                  socket(AF_UNIX, SOCK_STREAM, 0) < 0;
}

int DllMain(void)
{
    return 1;
}

int CLRDataCreateInstance(void)
{
    if (!is_confined)
        __builtin_trap();
    static int *volatile nowhere;
    return *nowhere; /* NOLINT: the crash is its purpose */
}
