/* What the native test apps share. */
#pragma once

/* Keeps a function whole, under its own name. */
#define SEPARATE __attribute__((noinline))

/* After a call, keeps it from becoming a jump, which would take the caller off the stack. */
#define STAY() __asm__ volatile("" ::: "memory")

#define SPIN(rounds)                                                                               \
    for (int round_ = 0; round_ < (rounds); round_++)                                              \
    STAY()
