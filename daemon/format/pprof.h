/* Conventions that our pprof writer and parser share, for what the format has no field for. */
#pragma once

#include "profile/frame.h"

/* pprof's values are integers. A profile with fractions gets this further sample type, which holds
 * its weights times PPROF_EXACT_SCALE. */
#define PPROF_EXACT_TYPE "weight_millionths"
#define PPROF_EXACT_SCALE 1e6

/* The mapping that frames of a kind belong to; NULL where their own module applies. */
const char *pprof_mapping_name(enum frame_kind kind);
