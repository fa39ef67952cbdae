/* Lists the faults, and refuses a kernel that has one. docs/kernels.md has the evidence. */
#include "collect/kernel/hazards.h"

#include <bpf/btf.h>
#include <glib.h>

#include "base/log.h"
#include "collect/kernel/deadlock.h"

/* An early SFrame unwinder for arm64, which Amazon Linux took, reads saved registers without
 * checking that they lie on a stack. Every sample in the kernel goes through it. */
static int judge_unwinder(struct error *verdict)
{
    struct btf *btf = btf__load_vmlinux_btf();
    bool has_it = btf && btf__find_by_name_kind(btf, "sframe_find_pc", BTF_KIND_FUNC) > 0;

    btf__free(btf);
    if (!has_it)
        return error_set(verdict, 0, "not the early SFrame one");
    return error_set(verdict, -EFAULT,
                     "this kernel has the early SFrame unwinder, which can panic the host when a "
                     "profiler takes a kernel stack; boot a kernel built without "
                     "CONFIG_SFRAME_UNWINDER; --allow-unsafe-kernel takes the risk");
}

const struct hazard hazards[] = {
    {"deadlock fix", deadlock_judge_host},
    {"kernel unwinder", judge_unwinder},
};

const size_t hazard_count = G_N_ELEMENTS(hazards);

int hazards_guard(bool allow_unsafe, struct error *error)
{
    for (size_t i = 0; i < hazard_count; i++) {
        struct error verdict;
        int result = hazards[i].judge(&verdict);

        if (result < 0 && !allow_unsafe)
            return error_set(error, result, "%s", verdict.message);
        if (result < 0)
            log_warning("%s", verdict.message);
    }
    return 0;
}
