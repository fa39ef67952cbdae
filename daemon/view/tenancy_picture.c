/* CPU tenancy: a bar for each thread with a segment for each CPU, all on one scale. Under them,
 * and serving as their legend, is a row for each CPU in the order of the machine's topology. */
#include <math.h>

#include "format/drawing.h"
#include "format/figures.h"
#include "view/answer.h"
#include "view/pictures.h"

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

static void draw_thread(FILE *out, const json_t *thread, double full_ns, double y)
{
    g_autofree char *label = picture_thread_label(thread);
    const json_t *cpus = json_object_get(thread, "cpus");
    double total_ns = json_number_at(thread, "on_cpu_ns");
    double x = BAR_X;
    for (size_t i = 0; i < json_array_size(cpus); i++) {
        double cpu = json_number_at(json_array_get(cpus, i), "cpu");
        double on_cpu_ns = json_number_at(json_array_get(cpus, i), "on_cpu_ns");
        double width = BAR_WIDTH * on_cpu_ns / MAX(full_ns, total_ns);
        g_autofree char *name = g_strdup_printf("CPU%.0f", cpu);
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
                 json_number_at(thread, "migrations"));
}

static void draw_threads(FILE *out, const json_t *answer, const json_t *rows)
{
    const json_t *busiest = json_array_get(json_object_get(answer, "threads"), 0);
    picture_text(out, PICTURE_MARGIN, PICTURE_TOP, LABEL_WIDTH, "", "Thread");
    picture_text(out, BAR_X, PICTURE_TOP, BAR_WIDTH, "", "Time on each CPU, all on one scale");
    picture_text(out, BAR_X + BAR_WIDTH + 8, PICTURE_TOP, 90, "", "On CPU");
    picture_text(out, BAR_X + BAR_WIDTH + 100, PICTURE_TOP, 90, "", "Migrations");
    for (size_t i = 0; i < json_array_size(rows); i++)
        draw_thread(out, json_array_get(rows, i), json_number_at(busiest, "on_cpu_ns"),
                    PICTURE_TOP + (double)(i + 1) * PICTURE_ROW);
}

static void append_tenants(GString *text, const json_t *tenants, const char *lead)
{
    for (size_t i = 0; i < MIN(json_array_size(tenants), 3); i++) {
        const json_t *tenant = json_array_get(tenants, i);
        g_autofree char *time = figure_nanoseconds(json_number_at(tenant, "on_cpu_ns"));
        const char *separator = text->len ? "; " : "";
        g_string_append_printf(text, "%s%s%s %s", i ? ", " : separator, i ? "" : lead,
                               json_text_at(tenant, "name"), time);
    }
}

static double shade_at(const json_t *timeline, size_t step)
{
    return ceil(MIN(json_number_value(json_array_get(timeline, step)), 1) * SHADES) / SHADES;
}

/* Neighbouring steps of one shade are one box. */
static void draw_strip(FILE *out, const json_t *timeline, double x, double y, double width)
{
    size_t count = json_array_size(timeline);
    double step = width / (double)count;
    fprintf(out, "<g fill=\"#%06x\" pointer-events=\"none\" shape-rendering=\"crispEdges\">",
            STRIP_COLOUR);
    for (size_t first = 0, end = 0; first < count; first = end) {
        double shade = shade_at(timeline, first);
        while (end < count && shade_at(timeline, end) == shade)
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
static void draw_cpu(FILE *out, const json_t *cpu, double x, double y, double width)
{
    bool is_wide = width > PICTURE_WIDTH / 2.0;
    double number = json_number_at(cpu, "cpu");
    double node = json_number_at(cpu, "node");
    double core = json_number_at(cpu, "core");
    g_autofree char *time = figure_nanoseconds(json_number_at(cpu, "on_cpu_ns"));
    g_autoptr(GString) tenants = g_string_new("");
    append_tenants(tenants, json_object_get(cpu, "threads"), "");
    append_tenants(tenants, json_object_get(cpu, "others"), "not selected: ");
    g_autofree char *tooltip =
        g_strdup_printf("CPU%.0f, node %.0f, package %.0f, core %.0f: %s\n%s", number, node,
                        json_number_at(cpu, "package"), core, time, tenants->str);

    double strip_x = x + (is_wide ? LABEL_WIDTH : 126);
    double strip_width = is_wide ? 300 : x + width - strip_x - 66;
    svg_box(out, x, y + 3, CPU_CELL, CPU_CELL, cpu_colour(number), tooltip);
    picture_text(out, x + 16, y, 60, "", "CPU%.0f", number);
    picture_text(out, x + 66, y, strip_x - x - 66, "muted",
                 is_wide ? "node %.0f core %.0f" : "n%.0f c%.0f", node, core);
    fputs("<g opacity=\"0.12\">", out);
    svg_box(out, strip_x, y + 3, strip_width, CPU_CELL, 0x888888, tooltip);
    fputs("</g>\n", out);
    draw_strip(out, json_object_get(cpu, "timeline"), strip_x, y + 3, strip_width);
    picture_text(out, strip_x + strip_width + 4, y, 62, "muted", "%s", time);
    if (is_wide)
        picture_text(out, strip_x + strip_width + 76, y, width - LABEL_WIDTH - strip_width - 76, "",
                     "%s", tenants->str);
}

void tenancy_draw(const json_t *answer, const struct selection *selection, FILE *out)
{
    json_auto_t *rows = picture_rows(answer);
    const json_t *cpus = json_object_get(answer, "cpus");
    int count = (int)json_array_size(cpus);
    int columns = CLAMP((count + CPUS_PER_COLUMN - 1) / CPUS_PER_COLUMN, 1, MAX_COLUMNS);
    int per_column = (count + columns - 1) / columns;
    int cpus_top = PICTURE_TOP + ((int)json_array_size(rows) + 3) * PICTURE_ROW;
    picture_begin(out, answer, selection, "Thread CPU tenancy",
                  cpus_top + per_column * CPU_ROW + PICTURE_MARGIN);

    draw_threads(out, answer, rows);
    picture_text(out, PICTURE_MARGIN, cpus_top - PICTURE_ROW, PICTURE_WIDTH, "",
                 "Each CPU by NUMA node and core, so that SMT siblings are adjacent. The strip "
                 "spans the range, and is solid where these threads kept the CPU busy.");
    double width = (PICTURE_WIDTH - 2.0 * PICTURE_MARGIN) / columns;
    for (int i = 0; i < count; i++) {
        int column = i / per_column;
        draw_cpu(out, json_array_get(cpus, (size_t)i), PICTURE_MARGIN + column * width,
                 cpus_top + i % per_column * CPU_ROW, width);
    }
    svg_end(out);
}
