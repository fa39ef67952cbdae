/* Adds up counters, stalls and CPU samples by program. */
#include "view/findings/programs.h"

#include "base/clock.h"
#include "view/findings/patterns.h"
#include "view/findings/subject.h"

enum {
    MIN_WAIT_SAMPLES = 10
};

static void clear_program(void *program)
{
    ranking_free(((struct program *)program)->waits);
}

static struct store_span widened(struct store_span span, struct store_span other)
{
    return (struct store_span){MIN(span.from_ns, other.from_ns), MAX(span.to_ns, other.to_ns)};
}

struct store_span programs_life(const struct stored_process *process)
{
    return (struct store_span){process->about.started_ns, process->about.exited_ns ?: INT64_MAX};
}

static struct program *program_of(struct program_table *programs,
                                  const struct stored_process *process)
{
    struct program *program =
        ranking_row(programs->rows, (struct row_key){.text = process->about.name});

    if (!program->name) {
        program->name = process->about.name;
        program->title = subject_name(process);
        program->process = process;
        program->life = programs_life(process);
        program->waits = ranking_new(sizeof(struct program_wait), NULL);
    }
    program->life = widened(program->life, programs_life(process));
    return program;
}

static void add_counters(struct program_table *programs, const struct process_row *row)
{
    struct program *program = program_of(programs, row->latest);
    double wanted_ns = row->ranked.weight + (double)row->runnable_ns;

    if (wanted_ns > program->process_ns) {
        program->process = row->latest;
        program->process_ns = wanted_ns;
    }
    program->count += row->count;
    program->on_cpu_ns += row->ranked.weight;
    program->runnable_ns += (double)row->runnable_ns;
    program->quota_ns += (double)row->quota_ns;
    program->stolen_ns += (double)row->stolen_ns;
    program->blocked_ns += (double)row->blocked_ns;
    program->switches += (double)row->switches;
    programs->processes += row->count;
}

/* The numbers of a stall's key are its object, its reason, its function and its line. */
static void add_stall(struct program_table *programs, const struct stall_row *stall)
{
    struct program *program = program_of(programs, stall->process);
    const uint64_t *numbers = stall->ranked.key.numbers;
    struct program_wait *wait =
        ranking_row(program->waits, stall->object ? (struct row_key){{numbers[0]}}
                                                  : (struct row_key){{0, numbers[1], numbers[2]}});

    wait->place = wait->place ?: stall;
    wait->ranked.weight += stall->ranked.weight;
    wait->count += stall->count;
    wait->samples += stall->samples;
    program->stalled_ns += stall->ranked.weight;
    program->gc_stalled_ns += stall->reason == REASON_GC ? stall->ranked.weight : 0;
}

static void add_samples(struct program_table *programs, const struct cpu_use *use)
{
    g_autofree bool *serves = patterns_serving_stacks(use->profile);
    g_autofree bool *handles = patterns_handling_stacks(use->profile);

    for (uint32_t id = STACK_ROOT + 1; id < use->profile->stacks->len; id++) {
        const struct measure *self = &profile_stack(use->profile, id)->self;
        struct program *program =
            self->weight > 0
                ? ranking_find(programs->rows, (struct row_key){.text = use->programs[id]})
                : NULL;

        if (!program)
            continue;
        program->samples += self->count;
        program->cpu_weights[use->parts[id]] += self->weight;
        program->is_server |= serves[id];
        program->takes_requests |= handles[id];
    }
}

double programs_collected_ns(const struct quality *quality, struct store_span life)
{
    double sum_ns = 0;

    /* So a fleet is judged as its average host or pod would be. */
    if (quality->hosts.count)
        return MAX((double)quality->covered_ns, 1);
    for (guint i = 0; i < quality->covered->len; i++) {
        const struct quality_span *span = &g_array_index(quality->covered, struct quality_span, i);

        sum_ns += (double)MAX(MIN(span->to_ns, life.to_ns) - MAX(span->from_ns, life.from_ns), 0);
    }
    return MAX(sum_ns, 1);
}

/* Stalls are estimated from samples, and the time that threads were blocked is counted. */
static void hold_to_counters(struct program *program)
{
    const GPtrArray *waits = ranking_sorted(program->waits);

    if (program->blocked_ns <= 0 || program->stalled_ns <= program->blocked_ns)
        return;

    double scale = program->blocked_ns / program->stalled_ns;

    for (guint i = 0; i < waits->len; i++)
        ((struct ranked *)waits->pdata[i])->weight *= scale;
    program->stalled_ns *= scale;
    program->gc_stalled_ns *= scale;
}

void programs_init(struct program_table *programs, const struct processes *processes,
                   const struct objects *objects, const struct cpu_use *use)
{
    const GPtrArray *rows = ranking_sorted(processes->rows);
    const GPtrArray *stalls = ranking_sorted(objects->stalls);
    struct store_span life = {INT64_MAX, 0};

    *programs = (struct program_table){ranking_new(sizeof(struct program), clear_program)};
    for (guint i = 0; i < rows->len; i++)
        add_counters(programs, rows->pdata[i]);
    for (guint i = 0; i < stalls->len; i++)
        add_stall(programs, stalls->pdata[i]);
    if (use)
        add_samples(programs, use);
    for (guint i = 0; i < ranking_rows(programs->rows)->len; i++) {
        struct program *program = ranking_rows(programs->rows)->pdata[i];

        hold_to_counters(program);
        program->ranked.weight = program->on_cpu_ns + program->runnable_ns + program->stalled_ns;
        program->span_ns = programs_collected_ns(&processes->answer.quality, program->life);
        program->is_server |= !!ranking_find(objects->servers, program->ranked.key);
        programs->working_ns += program->ranked.weight;
        life = widened(life, program->life);
    }
    programs->span_ns = rows->len ? programs_collected_ns(&processes->answer.quality, life) : 0;
    ranking_sorted(programs->rows);
}

void programs_clear(struct program_table *programs)
{
    g_clear_pointer(&programs->rows, ranking_free);
}

static const void *row_at(const struct ranking *ranking, guint rank)
{
    return rank < ranking_rows(ranking)->len ? ranking_rows(ranking)->pdata[rank] : NULL;
}

const struct program *programs_find(const struct program_table *programs, const char *name)
{
    return ranking_find(programs->rows, (struct row_key){.text = name});
}

const struct program *programs_at(const struct program_table *programs, guint rank)
{
    return row_at(programs->rows, rank);
}

const struct program_wait *program_wait_at(const struct program *program, guint rank)
{
    return row_at(program->waits, rank);
}

double program_cpu_share(const struct program *program, enum cpu_part part)
{
    const double *weights = program->cpu_weights;
    double total = weights[CPU_CODE] + weights[CPU_KERNEL] + weights[CPU_GC];

    return total > 0 ? weights[part] / total : 0;
}

/* A long wait is exact, but one sample of brief ones stands for many. A minute's row has no number
 * of samples, nor has a fleet's. */
bool program_wait_is_well_sampled(const struct program_wait *wait, const struct quality *quality)
{
    return wait->samples >= MIN_WAIT_SAMPLES || wait->count <= 2 * wait->samples ||
           ((quality->resolution_ns > NS_PER_SECOND || quality->hosts.count) &&
            wait->ranked.weight >= NS_PER_SECOND);
}

const char *program_wait_name(const struct program_wait *wait)
{
    static const char *const names[REASON_COUNT] = {
        [REASON_LOCK] = "another thread",
        [REASON_DISK] = "a disk",
        [REASON_NETWORK] = "the network",
        [REASON_PIPE] = "a pipe",
        [REASON_POLL] = "a poll",
        [REASON_SLEEP] = "a sleep",
        [REASON_PAGE_FAULT] = "page faults",
        [REASON_CHILD] = "a child process",
        [REASON_GIL] = "the GIL",
        [REASON_GC] = "garbage collection",
        [REASON_CHANNEL] = "a channel",
    };

    return wait->place->object ? wait->place->object->name
                               : names[wait->place->reason] ?: "the kernel";
}
