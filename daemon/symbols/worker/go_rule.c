/* Most Go functions have a frame of known size. The runtime's assembly also has roots, and
 * functions that switch stacks, which are known by name. */
#include "symbols/worker/go_rule.h"

#include <string.h>

enum {
    I386_SIGNAL_EIP_OFFSET = 216 /* in the kernel's rt_sigframe_ia32, past its return address */
};

static const struct special_function {
    const char *name;
    enum unwind_kind on_x86_64;
    enum unwind_kind on_arm64;
} special_functions[] = {
    {"runtime.goexit", UNWIND_STOP, UNWIND_STOP},
    {"runtime.mstart", UNWIND_STOP, UNWIND_STOP},
    {"runtime.rt0_go", UNWIND_STOP, UNWIND_STOP},
    /* It leaves the goroutine for good, and calls the scheduler. */
    {"runtime.mcall", UNWIND_STOP, UNWIND_STOP},
    {"runtime.clone", UNWIND_OFFSET, UNWIND_STOP},
    {"runtime.morestack", UNWIND_GO_GROW, UNWIND_STOP},
    {"runtime.systemstack", UNWIND_GO_SWITCH, UNWIND_FRAME_POINTER},
    {"runtime.asmcgocall", UNWIND_GO_SWITCH, UNWIND_FRAME_POINTER},
    {"runtime.cgocallback", UNWIND_GO_CALLBACK, UNWIND_FRAME_POINTER},
};

static enum unwind_kind kind_of(const struct machine *machine, const struct go_function *function,
                                int32_t frame_bytes)
{
    const bool is_x86 = machine->id != EM_AARCH64;

    if (g_str_has_prefix(function->name, "runtime.sigreturn"))
        return UNWIND_SIGNAL;
    for (size_t i = 0; i < G_N_ELEMENTS(special_functions); i++) {
        const struct special_function *special = &special_functions[i];

        if (strcmp(special->name, function->name) != 0)
            continue;
        if (special->on_x86_64 == UNWIND_GO_CALLBACK && frame_bytes == 0)
            return UNWIND_OFFSET;
        return is_x86 ? special->on_x86_64 : special->on_arm64;
    }
    /* Without a frame it has no frame record, and the frame pointer would skip its caller. */
    return function->switches_stack && (frame_bytes > 0 || !is_x86) ? UNWIND_FRAME_POINTER
                                                                    : UNWIND_OFFSET;
}

/* Go saves the frame pointer just below the return address, and on arm64 just below the frame. */
static struct unwind_rule rule_of_frame(const struct machine *machine, int32_t frame_bytes)
{
    struct unwind_rule rule = machine->at_entry;

    if (frame_bytes == 0)
        return rule;
    if (frame_bytes < 0 || frame_bytes > INT32_MAX - rule.cfa_offset)
        return (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
    rule.cfa_offset += frame_bytes;
    if (machine->id != EM_AARCH64) {
        rule.fp_offset = machine->id == EM_X86_64 ? -16 : 0;
        return rule;
    }
    if (frame_bytes + 8 > INT16_MAX)
        return (struct unwind_rule){.kind = UNWIND_FRAME_POINTER};
    rule.flags = rule.operand = 0;
    rule.ra_offset = (int16_t)-frame_bytes;
    rule.fp_offset = (int16_t)(-frame_bytes - 8);
    return rule;
}

struct unwind_rule go_rule(const struct machine *machine, const struct go_function *function,
                           int32_t frame_bytes)
{
    const enum unwind_kind kind = kind_of(machine, function, frame_bytes);
    struct unwind_rule rule = rule_of_frame(machine, frame_bytes);

    if (machine->id == EM_386 && kind == UNWIND_SIGNAL)
        return (struct unwind_rule){.kind = kind, .cfa_offset = I386_SIGNAL_EIP_OFFSET};
    /* There it keeps no frame pointer, and its goroutine is not looked for. */
    if (machine->id == EM_386 && kind != UNWIND_STOP &&
        (kind != UNWIND_OFFSET || function->switches_stack))
        return (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};
    if (kind != UNWIND_OFFSET && kind < UNWIND_GO_SWITCH)
        return (struct unwind_rule){.kind = kind};
    if (rule.kind != UNWIND_OFFSET)
        return rule;
    rule.kind = kind;
    if (kind == UNWIND_OFFSET && function->switches_stack)
        rule.flags |= UNWIND_INFERRED;
    return rule;
}
