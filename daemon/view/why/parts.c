/* Divides the working time. Counters give the time on a CPU and in the run queue, and samples
 * divide the first and give the stalls. */
#include "view/why/why.h"

#define MIN_SHOWN_SHARE 0.005

static const struct {
    const char *name;
    struct finding_link link;
} fixed_parts[] = {
    [TIME_CODE] = {"own code", {"cpu"}},
    [TIME_KERNEL] = {"kernel", {"cpu", NULL, "match", "_\\[k\\]$"}},
    [TIME_GC] = {"garbage collection", {"cpu", NULL, "group", "pool"}},
    [TIME_QUEUE] = {"run queue", {"scheduler"}},
    [TIME_QUOTA] = {"CPU quota", {"scheduler"}},
    [TIME_STOLEN] = {"hypervisor, interrupts", {"scheduler"}},
    [TIME_OTHER] = {"all else", {"wall", NULL, "hide_idle", "1"}},
};

static void add_fixed(struct ranking *parts, enum time_type type, double time_ns)
{
    struct time_part *part = ranking_row(parts, (struct row_key){{type}});

    part->type = type;
    part->name = fixed_parts[type].name;
    part->link = fixed_parts[type].link;
    part->ranked.weight += time_ns;
}

static void add_wait(struct ranking *parts, const struct program_wait *wait)
{
    const uint64_t *numbers = wait->ranked.key.numbers;
    struct time_part *part =
        ranking_row(parts, (struct row_key){{TIME_WAIT, numbers[0], numbers[1], numbers[2]}});

    if (!part->stall || wait->place->ranked.weight > part->stall->ranked.weight)
        part->stall = wait->place;
    part->type = TIME_WAIT;
    part->name = program_wait_name(wait);
    part->ranked.weight += wait->ranked.weight;
}

static void add_program(struct ranking *parts, const struct program *program)
{
    double kernel_ns = program_cpu_share(program, CPU_KERNEL) * program->on_cpu_ns;
    double gc_ns = program_cpu_share(program, CPU_GC) * program->on_cpu_ns;
    const struct program_wait *wait;

    /* Without a sample, nothing says what ran. */
    add_fixed(parts, program->samples > 0 ? TIME_CODE : TIME_OTHER,
              program->on_cpu_ns - kernel_ns - gc_ns);
    add_fixed(parts, TIME_KERNEL, kernel_ns);
    add_fixed(parts, TIME_GC, gc_ns);
    add_fixed(parts, TIME_QUEUE, program_queued_ns(program));
    add_fixed(parts, TIME_QUOTA, program->quota_ns);
    add_fixed(parts, TIME_STOLEN, program->stolen_ns);
    for (guint i = 0; (wait = program_wait_at(program, i)); i++) {
        if (wait->place->reason == REASON_GC)
            add_fixed(parts, TIME_GC, wait->ranked.weight);
        else
            add_wait(parts, wait);
    }
}

static void complete(struct why *why, struct time_part *part)
{
    const struct stall_row *stall = part->stall;

    if (stall) {
        part->function = stall->reason == REASON_GIL ? NULL : stall->function;
        part->link = stall->object ? finding_link_to_object(stall->object, why->parts)
                                   : (struct finding_link){"offcpu", NULL, "reason",
                                                           wait_reason_names[stall->reason]};
    } else if (part->type == TIME_CODE || part->type == TIME_KERNEL) {
        struct hot_path path = cpu_use_hot_path(&why->findings->cpu_use, NULL, 1U << part->type);

        part->function = path.leader;
        part->function_share = path.leader_share;
    }
}

void why_find_parts(struct why *why)
{
    const struct program_table *programs = &why->findings->programs;
    g_autoptr(Ranking) all = ranking_new(sizeof(struct time_part), NULL);
    const struct program *program;
    double other_ns = 0;

    for (guint i = 0; (program = programs_at(programs, i)); i++)
        add_program(all, program);

    const GPtrArray *rows = ranking_sorted(all);

    for (guint i = 0; i < rows->len; i++) {
        const struct time_part *part = rows->pdata[i];

        if (part->type == TIME_OTHER || ranking_rows(why->parts)->len >= why->answer.limit ||
            part->ranked.weight <= MIN_SHOWN_SHARE * programs->working_ns) {
            other_ns += part->ranked.weight;
            continue;
        }

        struct time_part *shown = ranking_row(why->parts, part->ranked.key);

        *shown = *part;
        complete(why, shown);
    }
    if (other_ns >= 1)
        add_fixed(why->parts, TIME_OTHER, other_ns);
}
