/* Neyman's allocation, for the least relative error of each stack. A part that has only the list's
 * commonest stack has nothing more to tell. */
#include "runtime/common/strata.h"

#include <math.h>

#define LEAST_SCORE 0.05
#define LEARNING_RATE 0.125

struct stratum_draw {
    uint64_t stack;
    double weight;
    unsigned part;
};

static void allot(const struct strata *strata, unsigned parts, unsigned wanted, uint64_t total,
                  uint64_t counts[STRATA])
{
    double scores[STRATA];
    double sum = 0;

    for (unsigned part = 0; part < parts; part++) {
        scores[part] = MAX(sqrt(strata->rarities[part]) - 1, 0) + LEAST_SCORE;
        sum += scores[part];
    }
    for (unsigned part = 0; part < parts; part++)
        counts[part] =
            total <= wanted ? total : 1 + (uint64_t)((wanted - parts) * scores[part] / sum + 1e-9);
}

static void learn(struct strata *strata, const GArray *draws, unsigned parts, uint64_t total,
                  const uint64_t counts[STRATA])
{
    const struct stratum_draw *all = (const void *)draws->data;

    for (unsigned part = 0; part < parts; part++)
        strata->rarities[part] *= 1 - LEARNING_RATE;
    for (guint i = 0; i < draws->len; i++) {
        double tasks = 0;

        for (guint other = 0; other < draws->len; other++)
            tasks += all[other].stack == all[i].stack ? all[other].weight : 0;
        strata->rarities[all[i].part] +=
            LEARNING_RATE * (double)total / tasks / (double)counts[all[i].part];
    }
}

void strata_draw(struct strata *strata, struct task_round *round, uint64_t total,
                 void (*visit)(void *context, uint64_t index, struct task_round *round),
                 void *context)
{
    g_autoptr(GArray) draws = g_array_new(FALSE, FALSE, sizeof(struct stratum_draw));
    unsigned parts = MIN(MIN(STRATA, round->wanted), total);
    uint64_t counts[STRATA];

    allot(strata, parts, round->wanted, total, counts);
    for (unsigned part = parts; part-- > 0;) {
        uint64_t first = total * part / parts;
        uint64_t size = total * (part + 1) / parts - first;

        counts[part] = MIN(counts[part], size);
        round->weight = (double)size / (double)counts[part];
        for (uint64_t i = 0; i < counts[part]; i++) {
            round->last_stack = 0;
            visit(context, first + task_round_pick(round, i, counts[part], size), round);
            if (round->last_stack)
                g_array_append_val(draws,
                                   ((struct stratum_draw){round->last_stack, round->weight, part}));
        }
    }
    learn(strata, draws, parts, total, counts);
}
