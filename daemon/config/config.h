/* A config file: one `key = value` a line, where each key is a flag's name. */
#pragma once

#include "config/options.h"

enum {
    CONFIG_MAX_BYTES = 1 << 20
};

/* Applies the keys that `arguments` did not give as flags. Errors name the file and the line; a
 * missing file is -ENOENT. */
int config_read(const char *path, const struct option_group *groups, void *settings,
                struct arguments *arguments, struct error *error);

/* The same for a file's contents. Errors start at the line's number. */
int config_parse(const char *bytes, size_t size, const struct option_group *groups, void *settings,
                 struct arguments *arguments, struct error *error);
