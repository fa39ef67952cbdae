/* Files, lines and inlined functions from DWARF. It keeps its files mapped until it is freed. */
#pragma once

#include "symbols/worker/elf_file.h"
#include "symbols/worker/naming.h"

struct source_info;

/* `supplement_fd` is dwz's shared file, or -1. Returns NULL if there is no usable DWARF. */
struct source_info *source_info_open(int fd, int supplement_fd);
void source_info_free(struct source_info *info);

/* Appends to `reply` the paths of some .dwo files that the questions need, and returns whether
 * there are any. A file that the next source_info_add_split() does not bring is not asked for
 * again. */
bool source_info_want_split(struct source_info *info, const struct question *questions,
                            size_t count, GByteArray *reply);
void source_info_add_split(struct source_info *info, const int *fds, size_t count);

/* Adds to `naming`, which holds the function if a symbol table knew it, and nothing otherwise. */
void source_info_name(struct source_info *info, uint64_t address, struct naming *naming);
