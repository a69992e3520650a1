#include <string.h>

#include "agent/record.h"
#include "lib/base/error.h"

int main(int count, char **words)
{
    if (count > 1 && strcmp(words[1], "record") == 0)
        return record_main(words + 2);
    return error_report(error_new(ERROR_MISUSE, "usage: fleetprof-agent record KIND [options]"));
}
