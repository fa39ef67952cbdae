/* CPU tenancy: a bar for each thread with a segment for each CPU, all on one scale. Under them,
 * and serving as their legend, is a row for each CPU in the order of the machine's topology. */
#include <math.h>

#include "format/drawing.h"
#include "format/figures.h"
#include "view/common/json.h"
#include "view/common/picture.h"
#include "view/tenancy/tenancy.h"

enum {
    LABEL_WIDTH = 200,
    BAR_X = PICTURE_MARGIN + LABEL_WIDTH,
    BAR_WIDTH = 780,
    CPU_ROW = 16,
    CPU_CELL = 12,
    CPUS_PER_COLUMN = 32,
    MAX_COLUMNS = 4,
    SHADES = 20,
    STRIP_COLOUR = 0x2f7fe0,
};

/* Steps of the golden angle keep neighbouring CPUs apart, however many there are. */
static uint32_t cpu_colour(double cpu)
{
    return colour_from_hsl(fmod(205 + cpu * 137.508, 360), 0.5, fmod(cpu, 2) ? 0.78 : 0.68);
}

static void draw_thread(FILE *out, const struct thread_row *thread, double full_ns, double y)
{
    g_autofree char *label = picture_thread_label(thread);
    double total_ns = (double)tenancy_time_ns(thread);
    double x = BAR_X;
    for (uint32_t cpu = 0; thread->cpu_ns && cpu < thread->cpu_ns->len; cpu++) {
        double on_cpu_ns = (double)tenancy_time_on_cpu_ns(thread, cpu);
        if (on_cpu_ns == 0)
            continue;
        double width = BAR_WIDTH * on_cpu_ns / MAX(full_ns, total_ns);
        g_autofree char *name = g_strdup_printf("CPU%u", cpu);
        g_autofree char *time = figure_nanoseconds(on_cpu_ns);
        g_autofree char *both = g_strdup_printf("%s: %s", name, time);
        g_autofree char *tooltip =
            g_strdup_printf("%s/%s (%.2f%%): %s", label, name, 100 * on_cpu_ns / total_ns, time);
        const char *shortened = width > 52 ? name : name + strlen("CPU");
        picture_segment(out, x, y, width, cpu_colour(cpu), width > 130 ? both : shortened, tooltip);
        x += width;
    }

    g_autofree char *total = figure_nanoseconds(total_ns);
    picture_text(out, PICTURE_MARGIN, y, LABEL_WIDTH - 6, "", "%s%s", label,
                 total_ns > full_ns ? ", shrunk" : "");
    picture_text(out, BAR_X + BAR_WIDTH + 8, y, 90, "muted", "%s", total);
    picture_text(out, BAR_X + BAR_WIDTH + 100, y, 90, "muted", "%.0f",
                 (double)thread->counters.migrations);
}

static void draw_threads(FILE *out, const struct threads *threads)
{
    double busiest_ns = (double)tenancy_time_ns(threads_row(threads, 0));
    picture_text(out, PICTURE_MARGIN, PICTURE_TOP, LABEL_WIDTH, "", "Thread");
    picture_text(out, BAR_X, PICTURE_TOP, BAR_WIDTH, "", "Time on each CPU, all on one scale");
    picture_text(out, BAR_X + BAR_WIDTH + 8, PICTURE_TOP, 90, "", "On CPU");
    picture_text(out, BAR_X + BAR_WIDTH + 100, PICTURE_TOP, 90, "", "Migrations");
    for (size_t i = 0; i < threads_row_count(threads); i++)
        draw_thread(out, threads_row(threads, i), busiest_ns,
                    PICTURE_TOP + (double)(i + 1) * PICTURE_ROW);
}

static double shade_at(const double *amounts, const struct steps *steps, size_t step)
{
    return ceil(MIN(rounded_ratio(amounts[step], (double)steps->step_ns), 1) * SHADES) / SHADES;
}

/* Neighbouring steps of one shade are one box. */
static void draw_strip(FILE *out, struct curve *timeline, const struct steps *steps, double x,
                       double y, double width)
{
    const double *amounts = curve_amounts(timeline);
    size_t count = steps->count;
    double step = width / (double)count;
    fprintf(out, "<g fill=\"#%06x\" pointer-events=\"none\" shape-rendering=\"crispEdges\">",
            STRIP_COLOUR);
    for (size_t first = 0, end = 0; first < count; first = end) {
        double shade = shade_at(amounts, steps, first);
        while (end < count && shade_at(amounts, steps, end) == shade)
            end++;
        if (shade > 0)
            fprintf(out,
                    "<rect x=\"%.1f\" y=\"%.0f\" width=\"%.1f\" height=\"%d\" opacity=\"%.2f\"/>",
                    x + step * (double)first, y, step * (double)(end - first), CPU_CELL,
                    0.05 + 0.95 * shade);
    }
    fputs("</g>\n", out);
}

/* With the whole width, the row also says in words what a narrow one has only as a tooltip. */
static void draw_cpu(FILE *out, const struct cpu_row *cpu, const struct steps *steps, double x,
                     double y, double width)
{
    bool is_wide = width > PICTURE_WIDTH / 2.0;
    double number = (double)cpu->about.cpu;
    double node = (double)cpu->about.node;
    double core = (double)cpu->about.core;
    g_autofree char *time = figure_nanoseconds((double)cpu->on_cpu_ns);
    g_autofree char *tenants = tenancy_describe_tenants(cpu);
    g_autofree char *tooltip =
        g_strdup_printf("CPU%.0f, node %.0f, package %.0f, core %.0f: %s\n%s", number, node,
                        (double)cpu->about.package, core, time, tenants);

    double strip_x = x + (is_wide ? LABEL_WIDTH : 126);
    double strip_width = is_wide ? 300 : x + width - strip_x - 66;
    svg_box(out, x, y + 3, CPU_CELL, CPU_CELL, cpu_colour(number), tooltip);
    picture_text(out, x + 16, y, 60, "", "CPU%.0f", number);
    picture_text(out, x + 66, y, strip_x - x - 66, "muted",
                 is_wide ? "node %.0f core %.0f" : "n%.0f c%.0f", node, core);
    fputs("<g opacity=\"0.12\">", out);
    svg_box(out, strip_x, y + 3, strip_width, CPU_CELL, 0x888888, tooltip);
    fputs("</g>\n", out);
    draw_strip(out, cpu->timeline, steps, strip_x, y + 3, strip_width);
    picture_text(out, strip_x + strip_width + 4, y, 62, "muted", "%s", time);
    if (is_wide)
        picture_text(out, strip_x + strip_width + 76, y, width - LABEL_WIDTH - strip_width - 76, "",
                     "%s", tenants);
}

void tenancy_draw(const void *answer, FILE *out)
{
    const struct tenancy *tenancy = answer;
    const struct threads *threads = &tenancy->threads;
    const GPtrArray *cpus = tenancy->cpus;
    int count = (int)cpus->len;
    int columns = CLAMP((count + CPUS_PER_COLUMN - 1) / CPUS_PER_COLUMN, 1, MAX_COLUMNS);
    int per_column = (count + columns - 1) / columns;
    int cpus_top = PICTURE_TOP + ((int)threads_row_count(threads) + 3) * PICTURE_ROW;
    picture_begin(out, answer, threads, cpus_top + per_column * CPU_ROW + PICTURE_MARGIN);

    draw_threads(out, threads);
    picture_text(out, PICTURE_MARGIN, cpus_top - PICTURE_ROW, PICTURE_WIDTH, "",
                 "Each CPU by NUMA node and core, so that SMT siblings are adjacent. The strip "
                 "spans the range, and is solid where these threads kept the CPU busy.");
    double width = (PICTURE_WIDTH - 2.0 * PICTURE_MARGIN) / columns;
    for (int i = 0; i < count; i++) {
        int column = i / per_column;
        draw_cpu(out, cpus->pdata[i], &tenancy->steps, PICTURE_MARGIN + column * width,
                 cpus_top + i % per_column * CPU_ROW, width);
    }
    svg_end(out);
}
