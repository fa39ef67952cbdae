/* Tells the operator, in the log and in the status, when the store gives up detail to survive. */
#pragma once

#include "store/write/writer_state.h"

/* Brings `writer->warnings` up to date, and logs each one that begins or ends. */
void warnings_update(struct store_writer *writer);
