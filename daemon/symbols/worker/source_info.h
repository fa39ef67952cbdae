/* Files, lines and inlined functions from DWARF. It keeps its files mapped until it is freed. */
#pragma once

#include "symbols/worker/elf_file.h"
#include "symbols/worker/naming.h"

struct source_info;

/* `supplement_fd` is dwz's shared file, or -1. Returns NULL if there is no usable DWARF. */
struct source_info *source_info_open(int fd, int supplement_fd);
void source_info_free(struct source_info *info);

/* Adds to `naming`, which holds the function if a symbol table knew it, and nothing otherwise. */
void source_info_name(struct source_info *info, uint64_t address, struct naming *naming);
