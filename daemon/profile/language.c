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

static const struct category_rule php_rules[] = {
    {"/vendor/", ANYWHERE, CATEGORY_DEPS},
    {"/usr/share/php/", AT_START, CATEGORY_DEPS},
    {NULL, .category = CATEGORY_APP},
};

static const struct category_rule ruby_rules[] = {
    {"/gems/", ANYWHERE, CATEGORY_DEPS},      {"/vendor_ruby/", ANYWHERE, CATEGORY_DEPS},
    {"/site_ruby/", ANYWHERE, CATEGORY_DEPS}, {"/lib/ruby/", ANYWHERE, CATEGORY_CORE},
    {"<internal:", AT_START, CATEGORY_CORE},  {NULL, .category = CATEGORY_APP},
};

static const struct category_rule perl_rules[] = {
    {"/core_perl/", ANYWHERE, CATEGORY_CORE},      {"/usr/share/perl/", AT_START, CATEGORY_CORE},
    {"-linux-gnu/perl/", ANYWHERE, CATEGORY_CORE}, {"/perl-base/", ANYWHERE, CATEGORY_CORE},
    {"/perl5/", ANYWHERE, CATEGORY_DEPS},          {NULL, .category = CATEGORY_APP},
};

static const struct category_rule erlang_rules[] = {
    {"deps/", AT_START, CATEGORY_DEPS},
    {"/deps/", ANYWHERE, CATEGORY_DEPS},
    {"/_build/", ANYWHERE, CATEGORY_DEPS},
    {NULL, .category = CATEGORY_APP},
};

static const struct category_rule dotnet_rules[] = {
    {"System.", AT_START, CATEGORY_CORE},
    {"Microsoft.", AT_START, CATEGORY_CORE},
    {"Interop.", AT_START, CATEGORY_CORE},
    {NULL, .category = CATEGORY_APP},
};

#define EXTENSIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct language languages[] = {
    {FRAME_JAVA, "java", "[java]", EXTENSIONS(".java", ".kt", ".scala", ".groovy", ".clj"),
     java_rules, .rules_take_name = true},
    {FRAME_JAVASCRIPT, "js", "[javascript]",
     EXTENSIONS(".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"), script_rules},
    {FRAME_PYTHON, "python", "[python]", EXTENSIONS(".py"), python_rules, .shows_file = true},
    {FRAME_PHP, "php", "[php]", EXTENSIONS(".php"), php_rules, .shows_file = true},
    {FRAME_RUBY, "ruby", "[ruby]", EXTENSIONS(".rb", ".rake", ".ru"), ruby_rules,
     .shows_file = true},
    {FRAME_PERL, "perl", "[perl]", EXTENSIONS(".pl", ".pm"), perl_rules, .shows_file = true},
    {FRAME_ERLANG, "erlang", "[erlang]", EXTENSIONS(".erl", ".ex", ".exs"), erlang_rules,
     .shows_file = true},
    {FRAME_DOTNET, "dotnet", "[dotnet]", EXTENSIONS(".cs"), dotnet_rules, .rules_take_name = true},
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

bool language_shows_file(enum frame_kind kind)
{
    const struct language *language = language_of(kind);

    return language && language->shows_file;
}
