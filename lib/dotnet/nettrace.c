#include "lib/dotnet/nettrace.h"

#include <string.h>

bool nettrace_sniff(const uint8_t *head, size_t size)
{
    return size >= 8 && memcmp(head, "Nettrace", 8) == 0;
}
