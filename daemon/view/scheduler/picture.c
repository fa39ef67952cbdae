/* The scheduler profile: for each thread, one bar of its time by state and one of its switches by
 * the state in which it left the CPU. Under them is the run-queue latency. */
#include "view/common/picture.h"
#include "format/drawing.h"
#include "format/figures.h"
#include "view/scheduler/scheduler.h"

enum {
    STATES = 6,
    LABEL_WIDTH = 200,
    TOTAL_WIDTH = 80,
    SWATCH = 12,
    HISTOGRAM_HEIGHT = 90
};

struct state {
    size_t counter; /* its offset in struct store_counters */
    const char *name;
    uint32_t colour;
    size_t parts[2]; /* the offsets of parts of it that are drawn by themselves, or 0 */
};

struct bar {
    const char *heading;
    const char *unit; /* after a figure in a tooltip */
    char *(*format)(double amount);
    double x;
    double width;
    struct state states[STATES + 1]; /* up to one without a name */
};

static char *format_count(double count)
{
    return g_strdup_printf("%.0f", count);
}

/* Okabe and Ito's colours, which stay apart for colour-blind readers. */
#define GREEN 0x35c39b
#define ORANGE 0xf2b44c
#define YELLOW 0xf0e442
#define BLUE 0x9bd1f2
#define PINK 0xdc9fc0
#define RED 0xe8743b
#define GREY 0xbbbbbb

#define COUNTER(name) offsetof(struct store_counters, name)

static const struct bar bars[] = {
    {"Time",
     "",
     figure_nanoseconds,
     PICTURE_MARGIN + LABEL_WIDTH,
     420,
     {{COUNTER(on_cpu_ns), "On CPU", GREEN},
      {COUNTER(runnable_ns), "Runnable", ORANGE, {COUNTER(quota_ns), COUNTER(stolen_ns)}},
      {COUNTER(quota_ns), "Throttled", RED},
      {COUNTER(stolen_ns), "Stolen", PINK},
      {COUNTER(uninterruptible_ns), "Uninterruptible", YELLOW},
      {COUNTER(sleeping_ns), "Sleeping", BLUE}}},
    {"Switches, by the state in which it left the CPU",
     " switches",
     format_count,
     730,
     380,
     {{COUNTER(switches_preempted), "Preempted", ORANGE},
      {COUNTER(switches_uninterruptible), "Uninterruptible", YELLOW},
      {COUNTER(switches_sleeping), "Sleeping", BLUE},
      {COUNTER(switches_other), "Other", GREY}}},
};

static void draw_legend(FILE *out, const struct bar *bar, double y)
{
    picture_text(out, bar->x, y, bar->width, "", "%s", bar->heading);
    picture_text(out, bar->x + bar->width + 6, y, TOTAL_WIDTH, "", "Total");
    double x = bar->x;
    for (const struct state *state = bar->states; state->name; state++) {
        svg_box(out, x, y + PICTURE_ROW + 3, SWATCH, SWATCH, state->colour, state->name);
        picture_text(out, x + SWATCH + 4, y + PICTURE_ROW, bar->width, "muted", "%s", state->name);
        x += SWATCH + 10 + (double)strlen(state->name) * SVG_CHARACTER_WIDTH;
    }
}

static double amount_of(const struct thread_row *thread, const struct state *state)
{
    uint64_t amount = G_STRUCT_MEMBER(uint64_t, &thread->counters, state->counter);
    for (size_t i = 0; i < G_N_ELEMENTS(state->parts) && state->parts[i]; i++)
        amount -= MIN(amount, G_STRUCT_MEMBER(uint64_t, &thread->counters, state->parts[i]));
    return (double)amount;
}

static void draw_bar(FILE *out, const struct bar *bar, const struct thread_row *thread,
                     const char *label, double y)
{
    double total = 0;
    for (const struct state *state = bar->states; state->name; state++)
        total += amount_of(thread, state);

    double x = bar->x;
    for (const struct state *state = bar->states; state->name; state++) {
        double amount = amount_of(thread, state);
        if (amount == 0)
            continue;
        g_autofree char *figure = bar->format(amount);
        g_autofree char *tooltip = g_strdup_printf("%s/%s (%.2f%%): %s%s", label, state->name,
                                                   100 * amount / total, figure, bar->unit);
        picture_segment(out, x, y, bar->width * amount / total, state->colour, figure, tooltip);
        x += bar->width * amount / total;
    }
    g_autofree char *figure = bar->format(total);
    picture_text(out, bar->x + bar->width + 6, y, TOTAL_WIDTH, "muted", "%s", figure);
}

static void draw_latency(FILE *out, const struct latency *latency, double y)
{
    g_autofree char *p50 = figure_nanoseconds((double)latency->p50_ns);
    g_autofree char *p99 = figure_nanoseconds((double)latency->p99_ns);
    g_autofree char *max = figure_nanoseconds((double)latency->max_ns);
    picture_text(out, PICTURE_MARGIN, y, PICTURE_WIDTH, "",
                 "Run-queue latency of %.0f waits: p50 %s, p99 %s, maximum %s",
                 (double)latency->count, p50, p99, max);

    size_t count = latency->bucket_count;
    double tallest = 1;
    for (size_t i = 0; i < count; i++)
        tallest = MAX(tallest, (double)latency->buckets[i].count);

    double width = (PICTURE_WIDTH - 2.0 * PICTURE_MARGIN) / (double)MAX(count, 14);
    double floor_y = y + 2 * PICTURE_ROW + HISTOGRAM_HEIGHT;
    for (size_t i = 0; i < count; i++) {
        const struct latency_bucket *bucket = &latency->buckets[i];
        double waits = (double)bucket->count;
        double height = waits > 0 ? MAX(1, HISTOGRAM_HEIGHT * waits / tallest) : 0;
        double x = PICTURE_MARGIN + width * (double)i;
        g_autofree char *from = figure_nanoseconds((double)bucket->from_ns);
        g_autofree char *to = figure_nanoseconds((double)bucket->to_ns);
        g_autofree char *tooltip = g_strdup_printf("%s to %s: %.0f waits", from, to, waits);
        svg_box(out, x, floor_y - height, width - 2, height, ORANGE, tooltip);
        if (waits > 0)
            picture_text(out, x, floor_y - height - PICTURE_BAR, width, "muted", "%.0f", waits);
        if (width > 60 || i % 2 == 0)
            picture_text(out, x, floor_y + 2, 2 * width, "", "%s", from);
    }
}

void scheduler_draw(const void *answer, FILE *out)
{
    const struct scheduler *scheduler = answer;
    const struct threads *threads = &scheduler->threads;
    const struct latency *latency = &scheduler->latency;
    bool has_latency = latency->count > 0;
    int top = PICTURE_TOP + 2 * PICTURE_ROW;
    int bottom = top + (int)threads_row_count(threads) * PICTURE_ROW + PICTURE_MARGIN;
    picture_begin(out, answer, threads,
                  bottom + (has_latency ? HISTOGRAM_HEIGHT + 4 * PICTURE_ROW : 0));

    picture_text(out, PICTURE_MARGIN, PICTURE_TOP, LABEL_WIDTH, "", "Thread");
    for (size_t i = 0; i < G_N_ELEMENTS(bars); i++)
        draw_legend(out, &bars[i], PICTURE_TOP);
    for (size_t row = 0; row < threads_row_count(threads); row++) {
        const struct thread_row *thread = threads_row(threads, row);
        g_autofree char *label = picture_thread_label(thread);
        double y = top + (double)row * PICTURE_ROW;
        picture_text(out, PICTURE_MARGIN, y, LABEL_WIDTH - 6, "", "%s", label);
        for (size_t i = 0; i < G_N_ELEMENTS(bars); i++)
            draw_bar(out, &bars[i], thread, label, y);
    }
    if (has_latency)
        draw_latency(out, latency, bottom);
    svg_end(out);
}
