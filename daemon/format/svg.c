/* Writes a flame graph as an SVG that zooms and searches by itself. An animation is the same
 * picture with a start and a weight for each slice of time; svg.js moves between them. */
#include "base/embed.h"
#include "format/animation.h"
#include "format/drawing.h"
#include "format/escape.h"
#include "format/figures.h"
#include "format/layout.h"
#include "format/writers.h"
#include "profile/noise.h"

#include <math.h>

EMBED_FILE(svg_script, "daemon/format/svg.js");

enum {
    MARGIN = 10,
    HEADER = 68,
    FOOTER = 30,
    ROW_HEIGHT = 17,
    SHORTEST_RUN = 16 /* of equal values that is written as VALUE*COUNT */
};
#define MIN_BOX_PIXELS 0.1

struct picture {
    const struct profile *profile;
    struct layout *layout;
    uint32_t slices;
    struct animation *animation; /* NULL with one slice */
    double *starts;              /* of the box that is being written, by slice */
    double *weights;
    double scale; /* the weight that fills the width: that of the heaviest slice */
    int width;
    int height;
    FILE *out;
};

static void place_box(const struct picture *picture, const struct box *box)
{
    uint32_t slices = picture->slices;
    double *weights = picture->weights;

    picture->starts[0] = box->start;
    weights[0] = box->weight;
    if (!picture->animation)
        return;
    animation_place(picture->animation, box->stack, picture->starts, weights);
    /* Most boxes are absent from most slices. Their place matters only next to a slice in which
     * they appear, so elsewhere it repeats, which keeps the file small. */
    for (uint32_t slice = 1; slice < slices; slice++)
        if (weights[slice - 1] == 0 && weights[slice] == 0 && weights[(slice + 1) % slices] == 0)
            picture->starts[slice] = picture->starts[slice - 1];
}

static void write_series(const struct picture *picture, const char *name, const double *values)
{
    fprintf(picture->out, " data-%s=\"", name);
    for (uint32_t slice = 0; slice < picture->slices; slice++) {
        uint32_t run = 1;

        while (slice + run < picture->slices && values[slice + run] == values[slice])
            run++;
        if (slice > 0)
            putc(' ', picture->out);
        figure_write(picture->out, values[slice]);
        if (run >= SHORTEST_RUN) {
            fprintf(picture->out, "*%u", run);
            slice += run - 1;
        }
    }
    putc('"', picture->out);
}

static void write_tooltip(const struct picture *picture, const struct box *box, double base_scale)
{
    const struct profile_info *info = &picture->profile->info;
    const struct measure *totals = picture->layout->tree->totals;
    g_autofree char *weight = figure_weight(info, box->weight);
    double whole = totals[STACK_ROOT].weight ?: 1;

    escape_xml(picture->out, box->text);
    fputs(" (", picture->out);
    escape_xml(picture->out, weight);
    fprintf(picture->out, ", %.2f%%", 100 * box->weight / whole);
    if (info->is_diff)
        fprintf(picture->out, "; %+.2f%%",
                100 * (box->weight - totals[box->stack].base * base_scale) / whole);
    putc(')', picture->out);
}

static void write_boxes(const struct picture *picture)
{
    const GArray *boxes = picture->layout->boxes;
    double pixels = (picture->width - 2 * MARGIN) / (picture->scale ?: 1);
    double base_scale = profile_base_scale(picture->profile);
    FILE *out = picture->out;

    for (size_t i = 0; i < boxes->len; i++) {
        const struct box *box = &g_array_index(boxes, struct box, i);
        place_box(picture, box);
        double x = MARGIN + picture->starts[0] * pixels;
        double width = picture->weights[0] * pixels;
        int y = picture->height - FOOTER - (int)(box->depth + 1) * ROW_HEIGHT;
        fprintf(out, "<g data-depth=\"%u\"", box->depth);
        write_series(picture, "start", picture->starts);
        write_series(picture, "weight", picture->weights);
        fputs("><title>", out);
        write_tooltip(picture, box, base_scale);
        /* In tenths of a pixel, since printing doubles would take much of the time. */
        long left = lround(10 * x);
        long span = lround(10 * width);
        fprintf(
            out,
            "</title><rect x=\"%ld.%ld\" y=\"%d\" width=\"%ld.%ld\" height=\"%d\" fill=\"#%06x\"/>"
            "<text class=\"on-box\" x=\"%ld\" y=\"%d\">",
            left / 10, left % 10, y, span / 10, span % 10, ROW_HEIGHT - 1, box->colour,
            left / 10 + 3, y + SVG_FONT_SIZE);
        svg_fitted_text(out, box->text, width - 4);
        fputs("</text></g>\n", out);
    }
}

static void write_button(FILE *out, const char *id, int x, const char *text)
{
    fprintf(out, "<text id=\"%s\" class=\"button\" x=\"%d\" y=\"%d\">%s</text>\n", id, x,
            HEADER - 8, text);
}

static void write_controls(const struct picture *picture)
{
    g_autofree char *summary = figure_summary(picture->profile);
    FILE *out = picture->out;

    fputs("<style>.button,#boxes g{cursor:pointer}.button{text-decoration:underline}"
          "#boxes g:hover rect{stroke:#111}#boxes .found rect{fill:#e879f9}"
          "#boxes .caller{opacity:.6}#boxes .hidden{display:none}</style>\n",
          out);
    svg_text(out, MARGIN, 42, picture->width - 2 * MARGIN, "muted", summary);
    write_button(out, "search", MARGIN, "Search");
    write_button(out, "reset", MARGIN + 65, "Reset zoom");
    if (picture->slices > 1) {
        write_button(out, "back", MARGIN + 170, "Back");
        write_button(out, "play", MARGIN + 215, "Play");
        write_button(out, "step", MARGIN + 265, "Step");
    }
    fprintf(out,
            "<text id=\"status\" x=\"%d\" y=\"%d\" text-anchor=\"end\"></text>\n"
            "<text id=\"details\" x=\"%d\" y=\"%d\"></text>\n",
            picture->width - MARGIN, HEADER - 8, MARGIN, picture->height - 10);
}

static void write_picture(const struct profile *profile, const struct selection *selection,
                          uint32_t slices, FILE *out)
{
    double min_weight = profile_total(profile).weight / slices * MIN_BOX_PIXELS / selection->width;
    g_autoptr(Layout) layout = layout_new(profile, selection->colors, min_weight);
    g_autoptr(Animation) animation =
        slices > 1 ? animation_new(profile, layout->tree, slices) : NULL;
    g_autofree double *starts = g_new0(double, slices);
    g_autofree double *weights = g_new0(double, slices);
    struct picture picture = {
        .profile = profile,
        .layout = layout,
        .slices = slices,
        .animation = animation,
        .starts = starts,
        .weights = weights,
        .scale = animation ? animation_peak(animation) : layout->tree->totals[STACK_ROOT].weight,
        .width = (int)selection->width,
        .height = HEADER + (int)(layout->depth + 1) * ROW_HEIGHT + FOOTER,
        .out = out,
    };

    svg_begin(out, picture.width, picture.height, format_title(profile, selection),
              selection->theme);
    write_controls(&picture);
    fprintf(out,
            "<g id=\"boxes\" data-left=\"%d\" data-width=\"%d\" data-character=\"%g\" data-unit=\"",
            MARGIN, picture.width - 2 * MARGIN, SVG_CHARACTER_WIDTH);
    escape_xml(out, profile->info.unit);
    fputs("\">\n", out);
    write_boxes(&picture);
    fprintf(out, "</g>\n<script><![CDATA[%s]]></script>\n", svg_script);
    svg_end(out);
}

int write_svg(const struct profile *profile, const struct selection *selection, FILE *out,
              struct error *error)
{
    write_picture(profile, selection, 1, out);
    return 0;
}

int write_animated(const struct profile *profile, const struct selection *selection, FILE *out,
                   struct error *error)
{
    if (profile->samples->len == 0 && profile_total(profile).weight > 0)
        return error_set(error, -EINVAL,
                         "format: an animation needs the times of samples, and this profile has "
                         "none; give one file for each step");
    write_picture(profile, selection, profile->info.parts ?: selection->slices, out);
    return 0;
}
