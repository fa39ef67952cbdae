/* Works out a frame's kind and category from tables of name patterns. */
#include "profile/classify.h"

#include <glib.h>
#include <string.h>

#include "profile/language.h"

static const struct category_rule native_rules[] = {
    {"RegExp:", AT_START, CATEGORY_REGEXP},
    {"RegExp.", AT_START, CATEGORY_REGEXP},
    {"Builtin:", AT_START, CATEGORY_V8},
    {"Builtins_", AT_START, CATEGORY_V8},
    {"Stub:", AT_START, CATEGORY_V8},
    {"Handler:", AT_START, CATEGORY_V8},
    {"BytecodeHandler:", AT_START, CATEGORY_V8},
    {"v8::", ANYWHERE, CATEGORY_V8},
    {"LoadIC:", ANYWHERE, CATEGORY_V8},
    {"StoreIC:", ANYWHERE, CATEGORY_V8},
    {"CallIC:", ANYWHERE, CATEGORY_V8},
    {"OpIC:", ANYWHERE, CATEGORY_V8},
    {"CompareIC:", ANYWHERE, CATEGORY_V8},
    {"(garbage collector)", AT_START, CATEGORY_V8},
    {NULL, .category = CATEGORY_NATIVE_C},
};

static enum frame_category apply(const struct category_rule *rule, const char *text)
{
    while (rule->text && !(rule->position == AT_START ? g_str_has_prefix(text, rule->text)
                                                      : !!strstr(text, rule->text)))
        rule++;
    return rule->category;
}

enum frame_kind classify_file(const char *file, bool is_script)
{
    const char *extension = strrchr(file, '.');
    const struct language *language;

    for (size_t i = 0; extension && (language = language_at(i)); i++)
        if (g_strv_contains(language->extensions, extension))
            return language->kind;
    if (g_str_has_prefix(file, "<frozen ") || !strcmp(file, "<string>") || !strcmp(file, "<stdin>"))
        return FRAME_PYTHON;
    return *file && (is_script || g_str_has_prefix(file, "node:")) ? FRAME_JAVASCRIPT
                                                                   : FRAME_NATIVE;
}

/* Returns where the script starts in `function script.js:12`, or NULL. */
static const char *find_script(const char *name)
{
    const char *script = strrchr(name, ' ');
    const char *native = strstr(name, " native ");

    if (!script || !strchr(script, ':') || !g_ascii_isdigit(name[strlen(name) - 1]))
        return NULL;
    g_autofree char *file = g_strndup(script + 1, strcspn(script + 1, ":"));
    if (classify_file(file, false) != FRAME_JAVASCRIPT && strcmp(file, "node") != 0)
        return NULL;
    return (native ?: script) + 1;
}

enum frame_category classify_frame(const struct frame *frame)
{
    const struct language *language = language_of(frame->kind);

    if (frame->kind == FRAME_JAVASCRIPT && !*frame->file)
        return CATEGORY_NATIVE_JS;
    if (language)
        return apply(language->rules, language->rules_take_name ? frame->name : frame->file);
    if (frame->kind != FRAME_NATIVE && frame->kind != FRAME_JIT)
        return CATEGORY_NATIVE_C;

    const char *script = find_script(frame->name);

    return script ? apply(language_of(FRAME_JAVASCRIPT)->rules, script)
                  : apply(native_rules, frame->name);
}
