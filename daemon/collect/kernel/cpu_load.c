/* A CPU is busy when it is not idle. The kernel measures idle time, but only samples the rest. */
#include "collect/kernel/cpu_load.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

/* The words of a line such as "cpu3 10 0 20 500 4 ...". */
enum {
    WORD_CPU,
    WORD_IDLE = 4,
    WORD_IOWAIT,
    WORDS
};

enum {
    MAX_CPUS = 8192,
    LINE_BYTES = 512
};

static void take_line(char *line, GArray *idle_ns)
{
    uint64_t words[WORDS];
    char *next = line + strlen("cpu");

    if (!g_ascii_isdigit(*next))
        return;
    for (size_t i = 0; i < WORDS; i++)
        words[i] = g_ascii_strtoull(next, &next, 10);
    if (words[WORD_CPU] >= MAX_CPUS)
        return;
    g_array_set_size(idle_ns, MAX(idle_ns->len, words[WORD_CPU] + 1));
    g_array_index(idle_ns, uint64_t, words[WORD_CPU]) =
        1 + (words[WORD_IDLE] + words[WORD_IOWAIT]) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

static GArray *read_idle(void)
{
    GArray *idle_ns = g_array_new(false, true, sizeof(uint64_t));
    FILE *file = fopen("/proc/stat", "re");
    char line[LINE_BYTES];

    while (file && fgets(line, sizeof(line), file) && g_str_has_prefix(line, "cpu"))
        take_line(line, idle_ns);
    if (file)
        fclose(file);
    return idle_ns;
}

void cpu_load_store(struct cpu_load *load, struct store_writer *writer,
                    const struct timebase *timebase, uint64_t interval_ns)
{
    uint64_t now_ns = timebase_now(timebase);
    uint64_t elapsed_ns = now_ns - load->read_ns;

    if (load->idle_ns && elapsed_ns < interval_ns)
        return;
    g_autoptr(GArray) before = load->idle_ns;

    load->idle_ns = read_idle();
    for (guint cpu = 0; before && cpu < MIN(before->len, load->idle_ns->len); cpu++) {
        uint64_t was_ns = g_array_index(before, uint64_t, cpu);
        uint64_t is_ns = g_array_index(load->idle_ns, uint64_t, cpu);

        if (was_ns && is_ns >= was_ns && is_ns - was_ns < elapsed_ns)
            store_writer_cpu_busy(writer, timebase_time(timebase, load->read_ns),
                                  timebase_time(timebase, now_ns),
                                  (struct store_cpu_time){cpu, elapsed_ns - (is_ns - was_ns)});
    }
    load->read_ns = now_ns;
}

void cpu_load_clear(struct cpu_load *load)
{
    g_clear_pointer(&load->idle_ns, g_array_unref);
}
