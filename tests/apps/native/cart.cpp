// Burns CPU under C++ names until its input ends.
#include <cstdio>
#include <thread>
#include <unistd.h>

#include "work.h"

namespace shop {

template <typename Price> struct Cart {
    SEPARATE void total(int rounds) const { SPIN(rounds); }
};

struct Till {
    SEPARATE void operator()() const
    {
        for (;;)
            Cart<long>().total(100000);
    }
};

} // namespace shop

int main()
{
    std::thread(shop::Till()).detach();
    std::puts("ready");
    std::fflush(stdout);
    while (std::getchar() != EOF)
        continue;
    _exit(0);
}
