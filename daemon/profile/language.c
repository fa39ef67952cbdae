/* The rows of the table of languages. */
#include "profile/language.h"

#include <glib.h>

static const struct category_rule script_rules[] = {
    {"native ", AT_START, CATEGORY_NATIVE_JS},
    {"node:", AT_START, CATEGORY_CORE},
    {"internal/", AT_START, CATEGORY_CORE},
    {"node_modules/", ANYWHERE, CATEGORY_DEPS},
    {"/", ANYWHERE, CATEGORY_APP},
    {"\\", ANYWHERE, CATEGORY_APP},
    {"[", AT_START, CATEGORY_APP},
    {NULL, .category = CATEGORY_CORE},
};

static const struct category_rule python_rules[] = {
    {"site-packages/", ANYWHERE, CATEGORY_DEPS},
    {"dist-packages/", ANYWHERE, CATEGORY_DEPS},
    {"/lib/python", ANYWHERE, CATEGORY_CORE},
    {"<frozen ", AT_START, CATEGORY_CORE},
    {NULL, .category = CATEGORY_APP},
};

static const struct category_rule java_rules[] = {
    {"java.", AT_START, CATEGORY_CORE}, {"javax.", AT_START, CATEGORY_CORE},
    {"jdk.", AT_START, CATEGORY_CORE},  {"sun.", AT_START, CATEGORY_CORE},
    {"java/", AT_START, CATEGORY_CORE}, {NULL, .category = CATEGORY_APP},
};

#define EXTENSIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct language languages[] = {
    {FRAME_JAVA, "java", "[java]", EXTENSIONS(".java", ".kt", ".scala", ".groovy", ".clj"),
     java_rules, .rules_take_name = true},
    {FRAME_JAVASCRIPT, "js", "[javascript]",
     EXTENSIONS(".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"), script_rules},
    {FRAME_PYTHON, "python", "[python]", EXTENSIONS(".py"), python_rules},
};

const struct language *language_at(size_t index)
{
    return index < G_N_ELEMENTS(languages) ? &languages[index] : NULL;
}

const struct language *language_of(enum frame_kind kind)
{
    for (size_t i = 0; i < G_N_ELEMENTS(languages); i++) {
        if (languages[i].kind == kind)
            return &languages[i];
    }
    return NULL;
}
