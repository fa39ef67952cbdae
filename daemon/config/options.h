/* A command's flags as one table, which gives its parser, --help, config keys, man page and
 * completions. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum option_type {
    OPTION_SWITCH,   /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_LIST,     /* GPtrArray * of strings that ends in NULL; of integers if `max` is set */
    OPTION_INTEGER,  /* int64_t, from `min` to `max` */
    OPTION_DURATION, /* int64_t nanoseconds, at least `min`, and at most `max` if that is set */
    OPTION_SIZE,     /* uint64_t bytes, at least `min` */
    OPTION_PERCENT,  /* double */
    OPTION_CUSTOM,   /* whatever `parse` makes of it */
};

struct option_spec {
    const char *name;        /* without dashes; NULL ends a table */
    const char *placeholder; /* "FILE"; NULL if it takes no value, "[=X]" if that is optional */
    const char *help;
    enum option_type type;
    size_t offset;       /* of its field in the command's settings */
    const char *initial; /* the default, as a user would type it */
    char letter;
    int64_t min, max;
    /* `field` is the settings plus `offset`; `value` is NULL if none was given. */
    int (*parse)(void *field, const char *name, const char *value, struct error *error);
};

/* Flags that several commands share, such as the selection, whose fields start at `offset`. */
struct option_group {
    const char *title;
    const struct option_spec *options; /* NULL ends a list of groups */
    size_t offset;
};

/* A letter or name in an earlier group hides the same one in a later group. */
struct option_syntax {
    const char *operands;  /* "[FILE…]"; NULL if there are none */
    bool stops_at_operand; /* what follows the first operand is another program's */
    const struct option_group *groups;
};

/* The outcome of parsing. It owns the strings and lists that the settings point to. */
struct arguments {
    char **argv;     /* all of them, from the command's name */
    char **operands; /* ends in NULL */
    int operand_count;
    GHashTable *given;       /* the names of the flags that were used */
    const char *config_text; /* as config_read() found it; NULL without a file */
    GPtrArray *lists;
    GStringChunk *strings;
};

/* Fills zeroed `settings` from the defaults and `argv`, whose first word names the command.
 * Exits after --help, and with status 2 after a usage error. */
struct arguments options_parse(const struct option_syntax *syntax, const char *summary, int argc,
                               char **argv, void *settings);

/* Sets one option as if it had been typed. */
int options_apply(struct arguments *arguments, const struct option_spec *option, void *base,
                  const char *value, struct error *error);

void arguments_clear(struct arguments *arguments);

typedef struct arguments Arguments;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)
