/* Tests each change twice: by its cost, and against the rest of the same runs, which a slower
 * machine slows too. Ratios are taken as logarithms. */
#include "profile/gate.h"

#include "profile/own_code.h"

#include <math.h>

/* The assumed spread counts for as much as this many measured runs. */
#define ASSUMED_RUNS 2
/* Functions that take turns within a run differ by this part of the machine's swing. */
#define TAKING_TURNS 0.6
#define MIN_TURNS_OVERLAP 0.6
#define MIN_REST_SHARE 0.1
/* A new function grows from what others lost, or from this share of the total if that is more. */
#define NEW_FUNCTION_SHARE 0.1
/* A change of less than this part of the swing, times the total, proves nothing: a compiler or a
 * collector that starts a moment later moves as much. A runtime's own work moves more. */
#define SMALLEST_CHANGE 0.05
#define SMALLEST_RUNTIME_CHANGE 0.3

struct gate_runs {
    const struct gate_settings *settings;
    const struct changes *changes;
    size_t slot_count;
    double *slots;       /* for each row, then for the total, then for the rest */
    struct measure rest; /* all but what grew beyond doubt */
    double lost;         /* by all the rows that shrank */
    double gained;       /* by all the new functions */
};

static double *slots_of(const struct gate_runs *gate, size_t row)
{
    return gate->slots + row * gate->slot_count;
}

static bool grew_by_itself(const struct function_change *row)
{
    return !row->with_load && row->excess > 0;
}

/* A busy machine slows some functions more than others. Without those, the rest would look steady.
 */
static bool is_in_rest(const struct gate_runs *gate, const struct function_change *row)
{
    return !grew_by_itself(row) || row->cost.weight < row->cost.base * (1 + gate->settings->noise);
}

static void take_out(struct measure *whole, struct measure part)
{
    measure_add(whole, (struct measure){-part.weight, -part.count, -part.base, -part.base_count});
}

static void fill_slots(struct gate_runs *gate, const struct profile *diff)
{
    const struct changes *changes = gate->changes;
    guint count = changes->rows->len;
    g_autofree guint *rows = g_new0(guint, diff->frames->len + 1); /* by frame id, plus one */

    gate->slots = g_new0(double, (count + 2) * gate->slot_count);
    gate->rest = changes->noise.whole;
    for (guint i = 0; i < count; i++) {
        struct measure cost = changes_row(changes, i)->cost;
        rows[changes_row(changes, i)->function.frame] = i + 1;
        gate->lost += fmax(cost.base - cost.weight, 0);
        gate->gained += cost.base == 0 ? cost.weight : 0;
        if (!is_in_rest(gate, changes_row(changes, i)))
            take_out(&gate->rest, cost);
    }
    for (guint i = 0; i < diff->samples->len; i++) {
        struct timed_sample sample = g_array_index(diff->samples, struct timed_sample, i);
        uint32_t blamed = changes->blame.frames[sample.stack];
        guint row = blamed == BLAME_NOBODY ? 0 : rows[blamed];
        slots_of(gate, count)[sample.time_ns] += sample.weight;
        if (row)
            slots_of(gate, row - 1)[sample.time_ns] += sample.weight;
        if (!row || is_in_rest(gate, changes_row(changes, row - 1)))
            slots_of(gate, count + 1)[sample.time_ns] += sample.weight;
    }
}

static double run_weight(const double *slots, unsigned run, bool is_base)
{
    double weight = 0;

    for (unsigned slice = 0; slice < RERUN_SLICES; slice++)
        weight += slots[rerun_slot(run, is_base, slice)];
    return weight;
}

/* The sum of each run's squared deviation from its side's mean, relative to that mean. With `per`,
 * a run's weight is taken as a part of its weight there. */
static double squared_deviations(const struct gate_runs *gate, const double *slots,
                                 const double *per)
{
    double result = 0;

    for (int is_base = 0; is_base < 2; is_base++) {
        unsigned count = gate->settings->runs[is_base];
        double sum = 0;
        double squares = 0;
        for (unsigned run = 0; run < count; run++) {
            double value =
                run_weight(slots, run, is_base) / (per ? run_weight(per, run, is_base) ?: 1 : 1);
            sum += value;
            squares += value * value;
        }
        result += sum > 0 ? fmax(squares * count * count / (sum * sum) - count, 0) : 0;
    }
    return result;
}

/* Whether two parts of the program ran at the same times, and so on an equally fast machine. */
static bool take_turns(const struct gate_runs *gate, const double *one, const double *other)
{
    double sums[2] = {0};
    double overlap = 0;

    for (size_t slot = 0; slot < gate->slot_count; slot++) {
        sums[0] += one[slot];
        sums[1] += other[slot];
    }
    for (size_t slot = 0; slot < gate->slot_count; slot++)
        overlap += fmin(one[slot] / sums[0], other[slot] / sums[1]);
    return overlap >= MIN_TURNS_OVERLAP;
}

/* The variance that sampling gives the logarithm of a ratio. */
static double sampling_variance(const struct gate_runs *gate, struct measure part)
{
    double sigmas = noise_sigmas(&gate->changes->noise, part);
    double mean = (part.weight + part.base) / 2;

    if (fabs(sigmas) > 1)
        return pow(log(part.weight / part.base) / sigmas, 2);
    return noise_variance(&gate->changes->noise, part) / (mean * mean);
}

/* `swing` is the logarithm of the ratio that two single runs just reach. */
static double sigmas_of(const struct gate_runs *gate, double ratio, double sampling,
                        double deviations, double swing)
{
    const unsigned *runs = gate->settings->runs;
    double freedom = runs[0] + runs[1] - 2;
    double of_means = 1.0 / runs[0] + 1.0 / runs[1];
    double measured = freedom > 0 ? deviations / freedom : 0;
    double assumed = pow(swing / SIGNIFICANT_SIGMAS, 2) / 2;
    double spread =
        fmax(measured, (ASSUMED_RUNS * assumed + deviations) / (ASSUMED_RUNS + freedom));
    double sigmas = ratio / sqrt(spread * of_means + sampling);

    if (swing > 0 || measured == 0)
        return sigmas;
    /* A spread from a few runs alone may be low by chance. This is Student's t as a normal score.
     */
    return fmin(sigmas, sqrt(freedom * log1p(ratio * ratio / (measured * of_means) / freedom)));
}

static double sigmas_by_cost(const struct gate_runs *gate, const double *slots, struct measure cost)
{
    return sigmas_of(gate, fabs(log(cost.weight / cost.base)), sampling_variance(gate, cost),
                     squared_deviations(gate, slots, NULL), log1p(gate->settings->noise));
}

/* A filter may leave one side nothing. */
static double sigmas_of_total(const struct gate_runs *gate)
{
    struct measure whole = gate->changes->noise.whole;

    return whole.weight > 0 && whole.base > 0
               ? sigmas_by_cost(gate, slots_of(gate, gate->changes->rows->len), whole)
               : fabs(noise_sigmas(&gate->changes->noise, whole));
}

/* Where the rest shows how fast the machine was, a function's cost alone proves no more than the
 * total does. A rest that shrank is no evidence: it may be the one that changed. */
static double sigmas_of_growth(const struct gate_runs *gate, const double *slots,
                               const struct function_change *row)
{
    g_autofree double *rest_slots =
        g_memdup2(slots_of(gate, gate->changes->rows->len + 1), gate->slot_count * sizeof(*slots));
    struct measure whole = gate->changes->noise.whole;
    struct measure rest = gate->rest;
    struct measure cost = row->cost;
    double by_cost = sigmas_by_cost(gate, slots, cost);

    if (is_in_rest(gate, row)) {
        take_out(&rest, cost);
        for (size_t slot = 0; slot < gate->slot_count; slot++)
            rest_slots[slot] -= slots[slot];
    }
    if (rest.weight < MIN_REST_SHARE * whole.weight || rest.base < MIN_REST_SHARE * whole.base ||
        !take_turns(gate, slots, rest_slots))
        return by_cost;
    double machine = fmax(log(rest.weight / rest.base), 0);
    double by_share = sigmas_of(gate, fmax(log(cost.weight / cost.base) - machine, 0),
                                sampling_variance(gate, cost) + sampling_variance(gate, rest),
                                squared_deviations(gate, slots, rest_slots),
                                TAKING_TURNS * log1p(gate->settings->noise));
    bool doubts_machine = machine > 0 && gate->settings->noise > 0;

    return fmax(by_share, doubts_machine ? fmin(by_cost, sigmas_of_total(gate)) : by_cost);
}

static double smallest_change(const struct gate_runs *gate, bool is_own)
{
    const struct gate_settings *settings = gate->settings;

    return (is_own ? SMALLEST_CHANGE : SMALLEST_RUNTIME_CHANGE) * settings->noise *
           gate->changes->noise.whole.base / sqrt(MIN(settings->runs[0], settings->runs[1]));
}

/* The new functions share what others lost, so that one rename does not excuse them all. */
static double lost_to(const struct gate_runs *gate, struct measure cost)
{
    return gate->gained > 0 ? gate->lost * cost.weight / gate->gained : 0;
}

static double sigmas_of_row(const struct gate_runs *gate, const struct profile *diff, guint index)
{
    const struct function_change *row = changes_row(gate->changes, index);
    const struct gate_settings *settings = gate->settings;
    const double *slots = slots_of(gate, index);
    double smallest = smallest_change(gate, frame_is_own(profile_frame(diff, row->function.frame)));
    double change = fabs(row->change);
    double sigmas = row->sigmas;

    if (row->cost.base == 0) {
        /* It may do the work that others lost, and then only the difference is new. */
        double lost = lost_to(gate, row->cost);
        double ratio = lost > 0 ? log(change / lost) : INFINITY;
        change = fmax(change - lost, 0);
        if (isfinite(ratio))
            sigmas = sigmas_of(gate, fmax(ratio, 0), 4 / (sigmas * sigmas),
                               squared_deviations(gate, slots, NULL), log1p(settings->noise));
    } else if (row->cost.weight > 0) {
        sigmas = row->cost.weight > row->cost.base ? sigmas_of_growth(gate, slots, row)
                                                   : sigmas_by_cost(gate, slots, row->cost);
    }
    return smallest > 0 ? fmin(sigmas, SIGNIFICANT_SIGMAS * change / smallest) : sigmas;
}

static struct judgement judge(const struct gate_runs *gate, struct measure cost, double sigmas)
{
    struct judgement judgement = {
        .growth = cost.base > 0 ? cost.weight / cost.base - 1 : INFINITY,
        .confidence = erfc(-sigmas / M_SQRT2) / 2,
        .is_certain = sigmas >= SIGNIFICANT_SIGMAS,
    };
    double growth = judgement.growth;

    if (cost.base == 0) {
        double lost = lost_to(gate, cost);
        double replaced = fmax(lost, NEW_FUNCTION_SHARE * gate->changes->noise.whole.base);
        growth = (cost.weight - lost) / (replaced ?: 1);
        judgement.took_over = cost.weight > smallest_change(gate, true) &&
                              cost.weight <= lost * (1 + gate->settings->threshold);
    }
    judgement.is_above = growth > gate->settings->threshold;
    judgement.is_regression = judgement.is_certain && judgement.is_above;
    return judgement;
}

GArray *gate_judge(const struct profile *diff, const struct changes *changes,
                   const struct gate_settings *settings)
{
    struct gate_runs gate = {settings, changes,
                             rerun_slot(MAX(settings->runs[0], settings->runs[1]), false, 0)};
    GArray *judgements = g_array_new(false, false, sizeof(struct judgement));
    struct measure whole = changes->noise.whole;
    guint count = changes->rows->len;

    fill_slots(&gate, diff);
    for (guint i = 0; i < count; i++) {
        struct judgement row =
            judge(&gate, changes_row(changes, i)->cost, sigmas_of_row(&gate, diff, i));
        g_array_append_val(judgements, row);
    }
    struct judgement total = judge(&gate, whole, sigmas_of_total(&gate));
    g_array_append_val(judgements, total);
    g_free(gate.slots);
    return judgements;
}
