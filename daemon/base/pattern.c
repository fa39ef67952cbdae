/* Compiles and matches regular expressions with PCRE2, under limits on steps and memory. */
#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

enum {
    MATCH_STEPS_MAX = 1000000,
    MATCH_HEAP_KIB_MAX = 4096
};

struct pattern {
    char *expression;
    pcre2_code *code;
    pcre2_match_data *data;
    pcre2_match_context *limits;
};

int pattern_compile(const char *expression, struct pattern **pattern, struct error *error)
{
    int cause = 0;
    PCRE2_SIZE offset = 0;

    if (strlen(expression) > PATTERN_MAX_BYTES)
        return error_set(error, -EINVAL, "the regular expression is longer than %d bytes",
                         PATTERN_MAX_BYTES);

    pcre2_code *code = pcre2_compile((PCRE2_SPTR)expression, PCRE2_ZERO_TERMINATED,
                                     PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &cause, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR reason[128];

        pcre2_get_error_message(cause, reason, sizeof(reason));
        return error_set(error, -EINVAL, "\"%.64s\" is not a regular expression: %s at offset %zu",
                         expression, (const char *)reason, offset);
    }

    *pattern = g_new(struct pattern, 1);
    **pattern = (struct pattern){
        .expression = g_strdup(expression),
        .code = code,
        .data = pcre2_match_data_create(1, NULL),
        .limits = pcre2_match_context_create(NULL),
    };
    pcre2_set_match_limit((*pattern)->limits, MATCH_STEPS_MAX);
    pcre2_set_heap_limit((*pattern)->limits, MATCH_HEAP_KIB_MAX);
    return 0;
}

void pattern_free(struct pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_match_context_free(pattern->limits);
    pcre2_match_data_free(pattern->data);
    pcre2_code_free(pattern->code);
    g_free(pattern->expression);
    g_free(pattern);
}

int pattern_match(struct pattern *pattern, const char *text, struct error *error)
{
    int result = pcre2_match(pattern->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0,
                             pattern->data, pattern->limits);

    if (result >= 0 || result == PCRE2_ERROR_NOMATCH)
        return result >= 0;
    return error_set(error, -E2BIG,
                     "the regular expression \"%.64s\" needs too much work; simplify it",
                     pattern->expression);
}
