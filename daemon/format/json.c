/* Writes the nested tree that burn writes and d3-flame-graph reads, with 0x's `top`. A diff adds
 * `base`, and the `delta` by which d3-flame-graph colours. No JSON library is used, since they
 * all recurse or limit the depth. */
#include "format/escape.h"
#include "format/figures.h"
#include "format/writers.h"
#include "profile/frame_text.h"
#include "profile/noise.h"
#include "profile/tree.h"

/* Indentation stops growing here, or the output would grow with the square of the depth. */
enum {
    MAX_INDENT = 400
};

struct json_writer {
    FILE *out;
    bool pretty;
};

static void break_line(const struct json_writer *writer, uint32_t level)
{
    if (writer->pretty)
        fprintf(writer->out, "\n%*s", (int)MIN(2 * level, MAX_INDENT), "");
}

static void begin_member(const struct json_writer *writer, uint32_t depth, const char *name)
{
    break_line(writer, 2 * depth + 1);
    fprintf(writer->out, writer->pretty ? "\"%s\": " : "\"%s\":", name);
}

static void write_number(const struct json_writer *writer, uint32_t depth, const char *name,
                         double value)
{
    begin_member(writer, depth, name);
    figure_write(writer->out, value);
    putc(',', writer->out);
}

/* Closes the node at `depth`, a leaf, and those above it down to `last_depth`. */
static void close_nodes(const struct json_writer *writer, uint32_t depth, uint32_t last_depth)
{
    for (uint32_t level = depth + 1; level-- > last_depth;) {
        if (level != depth)
            break_line(writer, 2 * level + 1);
        putc(']', writer->out);
        break_line(writer, 2 * level);
        putc('}', writer->out);
    }
}

int write_json(const struct profile *profile, const struct selection *selection, FILE *out,
               struct error *error)
{
    const struct json_writer writer = {.out = out, .pretty = selection->pretty};
    g_autoptr(Tree) tree = tree_new(profile, FRAME_TEXT_ALL);
    double base_scale = profile_base_scale(profile);
    uint32_t depth = 0;

    for (uint32_t i = 0; i < tree->length; i++) {
        const struct stack *stack = profile_stack(profile, tree->order[i]);
        struct measure total = tree->totals[tree->order[i]];
        if (i > 0 && stack->depth <= depth) {
            close_nodes(&writer, depth, stack->depth);
            putc(',', out);
        }
        depth = stack->depth;
        if (i > 0)
            break_line(&writer, 2 * depth);
        putc('{', out);
        begin_member(&writer, depth, "name");
        escape_json(out, i == 0 ? "root" : tree->texts[stack->frame]);
        putc(',', out);
        write_number(&writer, depth, "value", total.weight);
        write_number(&writer, depth, "top", stack->self.weight);
        if (profile->info.is_diff) {
            write_number(&writer, depth, "base", total.base);
            write_number(&writer, depth, "delta",
                         stack->self.weight - stack->self.base * base_scale);
        }
        begin_member(&writer, depth, "children");
        putc('[', out);
    }
    close_nodes(&writer, depth, 0);
    putc('\n', out);
    return 0;
}
