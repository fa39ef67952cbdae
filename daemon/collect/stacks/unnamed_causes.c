/* Tells the cause from the frame that stands in for the name. */
#include "collect/stacks/unnamed_causes.h"

#include "profile/language.h"
#include "profile/unnamed.h"

static const char *const cause_names[CAUSE_COUNT] = {
    [CAUSE_NO_SYMBOL] = "no_symbol",
    [CAUSE_UNREAD_IN_TIME] = "file_not_read_in_time",
    [CAUSE_NO_MAPPING] = "no_mapping",
    [CAUSE_GENERATED_CODE] = "generated_code",
    [CAUSE_RUNTIME_FRAME] = "runtime_frame_unreadable",
    [CAUSE_KERNEL] = "no_kernel_symbol",
};

static enum unnamed_cause cause_of(const struct frame *frame, bool was_hurried)
{
    if (language_of(frame->kind))
        return CAUSE_RUNTIME_FRAME;
    if (frame->kind == FRAME_JIT)
        return CAUSE_GENERATED_CODE;
    if (was_hurried)
        return CAUSE_UNREAD_IN_TIME;
    if (frame->kind == FRAME_KERNEL)
        return CAUSE_KERNEL;
    return *frame->module ? CAUSE_NO_SYMBOL : CAUSE_NO_MAPPING;
}

bool unnamed_causes_add(struct unnamed_causes *causes, const struct resolved_stack *stack)
{
    const struct frame *frame =
        stack->has_unnamed ? unnamed_frame(stack->frames, stack->frame_count) : NULL;

    if (frame)
        causes->counts[cause_of(frame, stack->was_hurried)]++;
    return frame != NULL;
}

json_t *unnamed_causes_report(const struct unnamed_causes *causes)
{
    json_t *report = json_object();

    for (size_t i = 0; i < CAUSE_COUNT; i++)
        json_object_set_new(report, cause_names[i], json_integer((json_int_t)causes->counts[i]));
    return report;
}
