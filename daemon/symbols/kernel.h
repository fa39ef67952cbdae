/* Frames for the kernel's addresses. */
#pragma once

#include "symbols/symbolizer.h"

struct kernel_names;

struct kernel_names *kernel_names_new(struct symbolizer *symbolizer);
void kernel_names_free(struct kernel_names *kernel);
