/* Works out a frame's kind and category from tables of name patterns. */
#include "profile/classify.h"

#include <glib.h>
#include <string.h>

static const struct {
    const char *extension;
    enum frame_kind kind;
} extensions[] = {
    {".js", FRAME_JAVASCRIPT},  {".mjs", FRAME_JAVASCRIPT}, {".cjs", FRAME_JAVASCRIPT},
    {".jsx", FRAME_JAVASCRIPT}, {".ts", FRAME_JAVASCRIPT},  {".mts", FRAME_JAVASCRIPT},
    {".cts", FRAME_JAVASCRIPT}, {".tsx", FRAME_JAVASCRIPT}, {".py", FRAME_PYTHON},
    {".java", FRAME_JAVA},      {".kt", FRAME_JAVA},        {".scala", FRAME_JAVA},
    {".groovy", FRAME_JAVA},    {".clj", FRAME_JAVA},
};

enum match_position {
    AT_START,
    ANYWHERE
};

/* The first rule that matches decides. */
struct rule {
    const char *text;
    enum match_position position;
    enum frame_category category;
};

static const struct rule native_rules[] = {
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

static const struct rule script_rules[] = {
    {"native ", AT_START, CATEGORY_NATIVE_JS},
    {"node:", AT_START, CATEGORY_CORE},
    {"internal/", AT_START, CATEGORY_CORE},
    {"node_modules/", ANYWHERE, CATEGORY_DEPS},
    {"/", ANYWHERE, CATEGORY_APP},
    {"\\", ANYWHERE, CATEGORY_APP},
    {"[", AT_START, CATEGORY_APP},
    {NULL, .category = CATEGORY_CORE},
};

static const struct rule python_rules[] = {
    {"site-packages/", ANYWHERE, CATEGORY_DEPS},
    {"dist-packages/", ANYWHERE, CATEGORY_DEPS},
    {"/lib/python", ANYWHERE, CATEGORY_CORE},
    {"<frozen ", AT_START, CATEGORY_CORE},
    {NULL, .category = CATEGORY_APP},
};

static const struct rule java_rules[] = {
    {"java.", AT_START, CATEGORY_CORE}, {"javax.", AT_START, CATEGORY_CORE},
    {"jdk.", AT_START, CATEGORY_CORE},  {"sun.", AT_START, CATEGORY_CORE},
    {"java/", AT_START, CATEGORY_CORE}, {NULL, .category = CATEGORY_APP},
};

static enum frame_category apply(const struct rule *rule, const char *text)
{
    while (rule->text && !(rule->position == AT_START ? g_str_has_prefix(text, rule->text)
                                                      : !!strstr(text, rule->text)))
        rule++;
    return rule->category;
}

enum frame_kind classify_file(const char *file, bool is_script)
{
    const char *extension = strrchr(file, '.');

    for (size_t i = 0; extension && i < G_N_ELEMENTS(extensions); i++)
        if (strcmp(extension, extensions[i].extension) == 0)
            return extensions[i].kind;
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
    const char *script = NULL;

    switch (frame->kind) {
    case FRAME_JAVASCRIPT:
        return *frame->file ? apply(script_rules, frame->file) : CATEGORY_NATIVE_JS;
    case FRAME_PYTHON:
        return apply(python_rules, frame->file);
    case FRAME_JAVA:
        return apply(java_rules, frame->name);
    case FRAME_NATIVE:
    case FRAME_JIT:
        script = find_script(frame->name);
        return script ? apply(script_rules, script) : apply(native_rules, frame->name);
    default:
        return CATEGORY_NATIVE_C;
    }
}
