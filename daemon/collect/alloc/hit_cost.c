/* Times calls of a probed function that does nothing. */
#include "collect/alloc/hit_cost.h"

#include <glib.h>
#include <unistd.h>

#include "base/clock.h"
#include "process/procfs.h"

enum {
    ROUNDS = 5,
    HITS = 500
};

void hit_cost_nop(void);
void hit_cost_stepped(void);

#ifdef __aarch64__
#define STEPPED "mov x9, x9"
#else
#define STEPPED "test %rdi, %rdi"
#endif

/* The cost depends on the first instruction, so this is assembly that no compiler can change. */
__asm__(".pushsection .text\n.balign 4\n"
        ".globl hit_cost_nop\nhit_cost_nop: nop\nret\n"
        ".globl hit_cost_stepped\nhit_cost_stepped: " STEPPED "\nret\n"
        ".popsection");

struct place {
    uint64_t address;
    uint64_t file_offset;
};

static void locate(const struct procfs_mapping *mapping, void *data)
{
    struct place *place = data;

    if (mapping->start <= place->address && place->address < mapping->end)
        place->file_offset = place->address - mapping->start + mapping->file_offset;
}

uint64_t hit_cost_measure_ns(const struct bpf_program *program, uint64_t cookie, bool is_nop)
{
    void (*function)(void) = is_nop ? hit_cost_nop : hit_cost_stepped;
    struct place place = {(uintptr_t)function};
    LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookie);
    int64_t least_ns = INT64_MAX;

    procfs_code_mappings(getpid(), locate, &place);

    struct bpf_link *link =
        bpf_program__attach_uprobe_opts(program, 0, "/proc/self/exe", place.file_offset, &options);

    if (!link)
        return 0;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

        for (int hit = 0; hit < HITS; hit++)
            function();

        int64_t took_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;

        least_ns = MIN(least_ns, took_ns);
    }
    bpf_link__destroy(link);
    return MAX(least_ns / HITS, 1);
}
