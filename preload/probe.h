/* A USDT probe of the provider otel_memory: a `nop`, and a note in SystemTap's format that says
 * where it is and where its arguments are. It has no base address and no semaphore. */
#pragma once

#define PROBE(name, arguments, ...)                                                                \
    __asm__ volatile("1: nop\n"                                                                    \
                     ".pushsection .note.stapsdt, \"\", %%note\n"                                  \
                     ".balign 4\n"                                                                 \
                     ".4byte 3f - 2f, 5f - 4f, 3\n"                                                \
                     "2: .asciz \"stapsdt\"\n"                                                     \
                     "3: .balign 4\n"                                                              \
                     "4: .8byte 1b, 0, 0\n"                                                        \
                     ".asciz \"otel_memory\", \"" #name "\", \"" arguments "\"\n"                  \
                     "5: .balign 4\n"                                                              \
                     ".popsection" ::__VA_ARGS__                                                   \
                     : "memory")
