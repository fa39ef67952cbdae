/* The table of selection parameters, and the words that their values may be. */
#include "profile/parameters.h"

#include "profile/profile.h"
#include "profile/selection.h"

static const struct parameter_choice weight_choices[] = {
    {"count", WEIGHT_COUNT}, {"time", WEIGHT_AMOUNT}, {"bytes", WEIGHT_AMOUNT}, {NULL}};

static const struct parameter_choice group_choices[] = {
    {"process", GROUP_PROCESS}, {"thread", GROUP_THREAD},
    {"pool", GROUP_POOL},       {"name", GROUP_NAME},
    {"pod", GROUP_POD},         {"service", GROUP_SERVICE},
    {"host", GROUP_HOST},       {NULL}};

static const struct parameter_choice state_choices[] = {
    {"sleeping", 1 << STATE_SLEEPING},
    {"uninterruptible", 1 << STATE_UNINTERRUPTIBLE},
    {"runnable", 1 << STATE_RUNNABLE},
    {NULL},
};

static const struct parameter_choice reason_choices[] = {
    {"lock", 1 << REASON_LOCK},
    {"disk", 1 << REASON_DISK},
    {"network", 1 << REASON_NETWORK},
    {"pipe", 1 << REASON_PIPE},
    {"poll", 1 << REASON_POLL},
    {"sleep", 1 << REASON_SLEEP},
    {"page-fault", 1 << REASON_PAGE_FAULT},
    {"child", 1 << REASON_CHILD},
    {"preempted", 1 << REASON_PREEMPTED},
    {"quota", 1 << REASON_QUOTA},
    {"gil", 1 << REASON_GIL},
    {"gc", 1 << REASON_GC},
    {"channel", 1 << REASON_CHANNEL},
    {"other", 1 << REASON_OTHER},
    {NULL},
};

const struct parameter_choice category_choices[] = {
    {"app", 1 << CATEGORY_APP},
    {"deps", 1 << CATEGORY_DEPS},
    {"core", 1 << CATEGORY_CORE},
    {"v8", 1 << CATEGORY_V8},
    {"regexp", 1 << CATEGORY_REGEXP},
    {"nativeJS", 1 << CATEGORY_NATIVE_JS},
    {"nativeC", 1 << CATEGORY_NATIVE_C},
    {"interpreter", 1 << CATEGORY_INTERPRETER},
    {"kernel", HIDE_KERNEL},
    {"inlined", HIDE_INLINED},
    /* 0x's languages, and the names that its later versions use. */
    {"js", 1 << CATEGORY_APP | 1 << CATEGORY_DEPS | 1 << CATEGORY_CORE | 1 << CATEGORY_NATIVE_JS},
    {"c", 1 << CATEGORY_NATIVE_C | 1 << CATEGORY_V8 | 1 << CATEGORY_REGEXP |
              1 << CATEGORY_INTERPRETER | HIDE_KERNEL},
    {"cpp", 1 << CATEGORY_NATIVE_C},
    {"native", 1 << CATEGORY_NATIVE_JS},
    {NULL},
};

static const struct parameter_choice type_at_choices[] = {
    {"leaf", TYPE_AT_LEAF}, {"root", TYPE_AT_ROOT}, {NULL}};

static const struct parameter_choice scale_choices[] = {
    {"time", SCALE_TIME}, {"total", SCALE_TOTAL}, {"none", SCALE_NONE}, {NULL}};

static const struct parameter_choice sort_choices[] = {
    {"self", ORDER_SELF}, {"total", ORDER_TOTAL}, {"own", ORDER_OWN}, {NULL}};

static const struct parameter_choice colors_choices[] = {
    {"heat", COLORS_HEAT}, {"tiers", COLORS_TIERS}, {"langs", COLORS_LANGS}, {NULL}};

static const struct parameter_choice theme_choices[] = {
    {"dark", THEME_DARK}, {"light", THEME_LIGHT}, {"auto", THEME_AUTO}, {NULL}};

#define ROW(stage_, name_, letter, value, type_, field, help_, ...)                                \
    {.name = #name_,                                                                               \
     .type = PARAMETER_##type_,                                                                    \
     .offset = offsetof(struct selection, field),                                                  \
     .stage = (stage_),                                                                            \
     __VA_ARGS__},
#define SAMPLE_ROW(...) ROW(STAGE_SAMPLES, __VA_ARGS__)
#define STACK_ROW(...) ROW(STAGE_STACKS, __VA_ARGS__)
#define OUTPUT_ROW(...) ROW(STAGE_OUTPUT, __VA_ARGS__)

const struct parameter selection_parameters[] = {SAMPLE_PARAMETERS(SAMPLE_ROW) STACK_PARAMETERS(
    STACK_ROW) OUTPUT_PARAMETERS(OUTPUT_ROW) VIEW_PARAMETERS(OUTPUT_ROW)};
const size_t selection_parameter_count = G_N_ELEMENTS(selection_parameters);
