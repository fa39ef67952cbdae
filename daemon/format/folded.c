/* Writes folded stacks, `outermost;…;innermost weight`, in the order of their names. A diff has
 * the baseline's weight before its own. */
#include "format/escape.h"
#include "format/figures.h"
#include "format/writers.h"
#include "profile/frame_text.h"
#include "profile/tree.h"

#include <string.h>

static void make_foldable(char **text)
{
    g_autofree char *original = *text;

    *text = g_strdelimit(escape_terminal(original), ";", ':');
}

/* Other tools skip a line that starts with `#`, trim spaces, and take `name 12 5` for a diff. A `_`
 * guards against each. */
static void write_stack(FILE *out, const GString *path)
{
    size_t end = path->len;

    while (end > 0 && (g_ascii_isdigit(path->str[end - 1]) || path->str[end - 1] == '.'))
        end--;
    if (path->str[0] == '#' || path->str[0] == ' ')
        putc('_', out);
    if (end > 0 && path->str[end - 1] == ' ')
        fprintf(out, "%.*s_%s", (int)end - 1, path->str, path->str + end);
    else
        fwrite(path->str, 1, path->len, out);
    putc(' ', out);
}

int write_folded(const struct profile *profile, const struct selection *selection, FILE *out,
                 struct error *error)
{
    g_autoptr(Tree) tree = tree_new(profile, FRAME_TEXT_ALL);
    g_autofree size_t *path_ends = g_new0(size_t, profile->stacks->len);
    g_autoptr(GString) path = g_string_new(NULL);

    for (char **text = tree->texts; *text; text++)
        make_foldable(text);
    for (uint32_t i = 1; i < tree->length; i++) {
        const struct stack *stack = profile_stack(profile, tree->order[i]);
        g_string_truncate(path, path_ends[stack->parent]);
        if (stack->parent != STACK_ROOT)
            g_string_append_c(path, ';');
        g_string_append(path, tree->texts[stack->frame]);
        path_ends[tree->order[i]] = path->len;
        if (stack->self.weight == 0 && stack->self.base == 0)
            continue;
        write_stack(out, path);
        if (profile->info.is_diff) {
            figure_write(out, stack->self.base);
            putc(' ', out);
        }
        figure_write(out, stack->self.weight);
        putc('\n', out);
    }
    return 0;
}
