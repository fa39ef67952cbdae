/* Writes the JSON that the flame graph component reads: a table of frames, and the nodes as
 * columns with parents before children. Nothing in it nests, however deep the stacks are. */
#include "format/flat.h"

#include "format/escape.h"
#include "format/figures.h"
#include "format/prune.h"
#include "format/writers.h"
#include "profile/frame_text.h"
#include "profile/function_id.h"
#include "profile/noise.h"
#include "profile/own_code.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum flat_column {
    FRAME,
    PARENT,
    TOTAL,
    SELF,
    BASE_TOTAL,
    BASE_SELF,
    VARIANCE,
    SELF_VARIANCE,
    ID
};

struct flat {
    const struct profile *profile;
    const struct tree *tree;
    const uint32_t *node_ids;  /* by stack id */
    uint32_t *node_positions;  /* by stack id: the index in the columns, plus one */
    uint32_t *frame_positions; /* by frame id: the index in `frames`, plus one */
    FILE *out;
    struct diff_noise noise;
};

static void write_number(FILE *out, const char *name, double value)
{
    fprintf(out, ",\"%s\":", name);
    figure_write(out, value);
}

static void write_string(FILE *out, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    fprintf(out, ",\"%s\":", name);
    escape_json(out, value);
}

void write_category_list(FILE *out, unsigned bits)
{
    const char *separator = "";

    putc('[', out);
    for (const struct parameter_choice *choice = category_choices; choice->name; choice++) {
        if ((bits & choice->value) != choice->value)
            continue;
        bits &= ~choice->value;
        fprintf(out, "%s\"%s\"", separator, choice->name);
        separator = ",";
    }
    putc(']', out);
}

static void write_summary(const struct flat *flat, const struct selection *selection)
{
    const struct profile_info *info = &flat->profile->info;
    struct measure total = flat->tree->totals[STACK_ROOT];
    FILE *out = flat->out;

    fputs("\"title\":", out);
    escape_json(out, format_title(flat->profile, selection));
    write_string(out, "kind", info->kind == KIND_COUNT ? "other" : sample_kinds[info->kind].name);
    write_string(out, "unit", info->unit);
    write_number(out, "total", total.weight);
    write_number(out, "samples", total.count);
    if (info->ns_per_weight > 0)
        write_number(out, "ns_per_unit", info->ns_per_weight);
    if (info->to_ns > info->from_ns)
        fprintf(out, ",\"from_ns\":%" PRId64 ",\"duration_ns\":%" PRId64, info->from_ns,
                info->to_ns - info->from_ns);
    if (info->is_diff) {
        write_number(out, "base_total", total.base);
        write_string(out, "scale", profile_scale_name(flat->profile));
        write_number(out, "base_scale", flat->noise.scale);
        write_number(out, "min_sigmas", SIGNIFICANT_SIGMAS);
    }
    if (info->base_duration_ns > 0)
        write_number(out, "base_duration_ns", (double)info->base_duration_ns);
}

static void write_own_quality(const void *profile, FILE *out)
{
    struct profile_quality quality = profile_quality(profile);

    fprintf(out, "\"quality\":{\"lost\":%g,\"incomplete\":%g,\"truncated\":%g,\"unnamed\":%g",
            quality.lost, quality.incomplete, quality.truncated, quality.unnamed);
    if (quality.folded > 0)
        fprintf(out, ",\"folded\":%g", quality.folded);
    if (quality.sampling_error > 0)
        fprintf(out, ",\"sampling_error\":%g", quality.sampling_error);
    putc('}', out);
}

static void write_frame(FILE *out, const struct profile *profile, uint32_t id)
{
    const struct frame *frame = profile_frame(profile, id);
    g_autofree char *name = frame_text(frame, FRAME_TEXT_LINE);
    g_autofree struct frame *parsed = function_parse(frame);
    g_autofree char *function_name = frame_text(parsed ?: frame, 0);

    fputs("{\"name\":", out);
    escape_json(out, name);
    if (!frame_is_group(frame))
        fprintf(out, ",\"function\":\"" FUNCTION_ID_FORMAT "\"", profile_function_id(profile, id));
    if (strcmp(name, function_name) != 0)
        write_string(out, "function_name", function_name);
    if (frame_is_own(frame))
        fputs(",\"own\":true", out);
    write_string(out, "category", frame_category_name(frame));
    write_string(out, "language", frame_language_name(frame));
    write_string(out, "tier", frame_tier_name(frame));
    write_string(out, "file", frame->file);
    write_string(out, "module", frame->module);
    if (frame->line || frame->first_line)
        write_number(out, "line", frame->line ?: frame->first_line);
    if (frame->flags & FRAME_INLINED)
        fputs(",\"inlined\":true", out);
    if (frame->flags & FRAME_UNNAMED)
        fputs(",\"unnamed\":true", out);
    putc('}', out);
}

/* Writes only the frames that a node uses, and notes where nodes and frames went. */
static void write_frames(const struct flat *flat)
{
    uint32_t count = 0;

    fputs(",\"frames\":[", flat->out);
    for (uint32_t i = 1; i < flat->tree->length; i++) {
        uint32_t frame = profile_stack(flat->profile, flat->tree->order[i])->frame;
        flat->node_positions[flat->tree->order[i]] = i;
        if (flat->frame_positions[frame])
            continue;
        if (count > 0)
            putc(',', flat->out);
        flat->frame_positions[frame] = ++count;
        write_frame(flat->out, flat->profile, frame);
    }
    putc(']', flat->out);
}

/* Three decimals are plenty, and keep the answer small. */
static double variance_of(const struct flat *flat, struct measure measure)
{
    double variance = noise_variance(&flat->noise, measure);

    return variance >= 100 ? ceil(variance) : ceil(variance * 1000) / 1000;
}

static void write_column(const struct flat *flat, const char *name, enum flat_column column)
{
    fprintf(flat->out, "%s\"%s\":[", column == FRAME ? "" : ",", name);
    for (uint32_t i = 1; i < flat->tree->length; i++) {
        uint32_t id = flat->tree->order[i];
        const struct stack *stack = profile_stack(flat->profile, id);
        const double cells[] = {
            [FRAME] = flat->frame_positions[stack->frame] - 1.0,
            [PARENT] = flat->node_positions[stack->parent] - 1.0,
            [TOTAL] = flat->tree->totals[id].weight,
            [SELF] = stack->self.weight,
            [BASE_TOTAL] = flat->tree->totals[id].base,
            [BASE_SELF] = stack->self.base,
            [VARIANCE] = column == VARIANCE ? variance_of(flat, flat->tree->totals[id]) : 0,
            [SELF_VARIANCE] = column == SELF_VARIANCE ? variance_of(flat, stack->self) : 0,
            [ID] = flat->node_ids[id],
        };
        if (i > 1)
            putc(',', flat->out);
        figure_write(flat->out, cells[column]);
    }
    putc(']', flat->out);
}

void flat_write(const struct profile *profile, const struct selection *selection,
                flat_quality_writer *write_quality, const void *context, FILE *out)
{
    g_autoptr(Tree) tree = tree_new(profile, FRAME_TEXT_ALL);
    g_autofree uint32_t *node_ids = prune_node_ids(profile, tree);
    g_autofree uint32_t *node_positions = g_new0(uint32_t, profile->stacks->len);
    g_autofree uint32_t *frame_positions = g_new0(uint32_t, profile->frames->len + 1);
    const struct flat flat = {profile,         tree, node_ids,         node_positions,
                              frame_positions, out,  noise_of(profile)};

    putc('{', out);
    write_summary(&flat, selection);
    putc(',', out);
    write_quality(context, out);
    fputs(",\"hidden\":", out);
    write_category_list(out, profile->info.hidden);
    write_number(out, "pruned", prune_tree(profile, tree, node_ids, selection));
    write_frames(&flat);
    fputs(",\"nodes\":{", out);
    write_column(&flat, "frame", FRAME);
    write_column(&flat, "parent", PARENT);
    write_column(&flat, "total", TOTAL);
    write_column(&flat, "self", SELF);
    if (profile->info.is_diff) {
        write_column(&flat, "base_total", BASE_TOTAL);
        write_column(&flat, "base_self", BASE_SELF);
        write_column(&flat, "variance", VARIANCE);
        write_column(&flat, "self_variance", SELF_VARIANCE);
    }
    if (selection->max_nodes)
        write_column(&flat, "id", ID);
    fputs("}}\n", out);
}

int write_flat(const struct profile *profile, const struct selection *selection, FILE *out,
               struct error *error)
{
    flat_write(profile, selection, write_own_quality, profile, out);
    return 0;
}
