/* Uses up its user's allowance of locked memory for perf rings, prints "ready", and waits. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof(attributes), .config = PERF_COUNT_SW_DUMMY};
    long allowance_kib = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

    for (long kib = 0; kib < allowance_kib * sysconf(_SC_NPROCESSORS_ONLN); kib += 512) {
        int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);

        if (mmap(NULL, getpagesize() + (512 << 10), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) ==
            MAP_FAILED)
            abort();
    }
    puts("ready");
    fflush(stdout);
    pause();
}
