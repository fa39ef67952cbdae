/* Turns stacks into the text of their frames, and writes it. */
#include "view/common/stack_text.h"

#include <stdbool.h>
#include <xxhash.h>

enum {
    SUMMARY_FRAMES = 6
};

struct stack_text *stack_text_new(GPtrArray *frames)
{
    struct stack_text *stack = g_rc_box_new0(struct stack_text);
    stack->frames = frames;
    for (guint i = 0; i < frames->len; i++)
        stack->hash =
            XXH3_64bits_withSeed(frames->pdata[i], strlen(frames->pdata[i]) + 1, stack->hash);
    return stack;
}

struct stack_text *stack_text_ref(struct stack_text *stack)
{
    return g_rc_box_acquire(stack);
}

static void clear(void *stack)
{
    g_ptr_array_unref(((struct stack_text *)stack)->frames);
}

void stack_text_unref(void *stack)
{
    g_rc_box_release_full(stack, clear);
}

json_t *stack_text_to_json(const struct stack_text *stack)
{
    json_t *list = json_array();
    for (guint i = 0; i < stack->frames->len; i++)
        json_array_append_new(list, json_string(stack->frames->pdata[i]));
    return list;
}

json_t *stack_text_add_json(const struct stack_text *stack, json_t *json)
{
    json_object_set_new(json, "function", json_string(stack_text_function(stack)));
    json_object_set_new(json, "stack", stack_text_to_json(stack));
    return json;
}

const char *stack_text_function(const struct stack_text *stack)
{
    return stack->own_depth ? stack->frames->pdata[stack->own_depth - 1] : "";
}

char *stack_text_summary(const struct stack_text *stack)
{
    char **frames = (char **)stack->frames->pdata;
    guint end = stack->frames->len;
    while (end > 0 && g_str_has_suffix(frames[end - 1], "_[k]"))
        end--;
    end = end ?: stack->frames->len;

    /* The innermost frame, then the library's function that the program called, then the program.
     */
    guint own = stack->own_depth;
    guint resume = own && own + SUMMARY_FRAMES - 2 < end ? own + 1 : end - 1;
    GString *text = g_string_new(end ? frames[end - 1] : "(no stack)");
    if (!end)
        return g_string_free(text, false);
    g_string_append(text, resume < end - 1 ? " < ..." : "");
    for (guint shown = 1; shown < SUMMARY_FRAMES && resume > 0; shown++)
        g_string_append_printf(text, " < %s", frames[--resume]);
    g_string_append(text, resume > 0 ? " < ..." : "");
    return g_string_free(text, false);
}
