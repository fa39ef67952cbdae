/* Prints the address of a loop in anonymous memory, then runs it for a while for each line of its
 * input and answers with a line. What the loop is called is up to whoever writes the perf map. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#ifdef __aarch64__
static const uint32_t loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0}; /* subs x0; b.ne; ret */
#else
static const uint8_t loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3}; /* dec %rdi; jnz; ret */
#endif

int main(void)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char line[64];

    if (code == MAP_FAILED)
        return 1;
    memcpy(code, loop, sizeof(loop));
    __builtin___clear_cache(code, code + sizeof(loop));
    setlinebuf(stdout);
    printf("%lx\n", (unsigned long)code);
    while (fgets(line, sizeof(line), stdin)) {
        for (const clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
            ((void (*)(long))code)(1000000);
        puts("done");
    }
    return 0;
}
