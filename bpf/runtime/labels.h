/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The table of the runtimes that know what request a process serves. For BPF only. */
#pragma once

#include "bpf/runtime/php/request.h"

WALK_INLINE void runtime_take_labels(struct walk *walk, void *task,
                                     const struct label_source *source)
{
    if (walk_runtime_is_on(WALK_RUNTIME_PHP) && source->php_request)
        php_take_request(walk, task, source->php_request);
}
