/* A file's USDT probes, from the notes that sys/sdt.h leaves in it. */
#pragma once

#include <gelf.h>
#include <glib.h>

/* Appends those that `patterns` name in full, as symbols: see USDT_SYMBOL_PREFIX. */
void probes_find(Elf *elf, const GPtrArray *patterns, GByteArray *reply);
