/* The command line that `run` starts: the user's, with what its runtime needs to be profiled. */
#pragma once

#include "profile/kind.h"
#include "run/invoker.h"

#include <glib.h>
#include <stdbool.h>

struct command_words {
    char **argv;
    char **environment; /* NAME=VALUE, to add to ours */
    bool asks_for_perf_map;
};

/* `disabled` is of enum collector_part. */
struct command_words words_complete(char *const *given, enum sample_kind kind, unsigned disabled,
                                    const char *preload, const struct invoker *invoker);
void words_clear(struct command_words *words);
typedef struct command_words CommandWords;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CommandWords, words_clear)
