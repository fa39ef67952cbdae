/* The functions of the kernel, its modules and BPF programs, from the text of /proc/kallsyms. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "symbols/worker/naming.h"

struct kallsyms;

struct kallsyms *kallsyms_read(FILE *text);
void kallsyms_free(struct kallsyms *table);

/* Without CAP_SYSLOG, or with kptr_restrict=2, every address reads as zero. */
bool kallsyms_hidden(const struct kallsyms *table);

void kallsyms_name(const struct kallsyms *table, uint64_t address, struct naming *out);
