/* Finds given strings among a file's constants, to recognize a program that has no symbols. */
#pragma once

#include <gelf.h>
#include <glib.h>

/* Appends those that `patterns` name, as symbols: see TEXT_SYMBOL_PREFIX. */
void texts_find(Elf *elf, const GPtrArray *patterns, GByteArray *reply);
