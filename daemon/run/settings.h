/* The flags that `run` and `record` share. Most are 0x's. */
#pragma once

#include "collect/collector.h"
#include "config/options.h"
#include "profile/selection.h"
#include "run/alloc.h"

enum stacks_only {
    STACKS_WITH_THE_REST,
    STACKS_ALONE,
    STACKS_TO_STDOUT
};

struct session_settings {
    struct selection *selection;
    const char *output_dir;
    const char *output;
    enum stacks_only stacks_only;
    int64_t delay_ns;
    int64_t hz;
    unsigned disabled; /* enum collector_part */
    bool allow_unsafe_kernel;
    struct alloc_settings alloc;
    bool preview;
    bool langs;
    bool tiers;
    bool open;
    bool timestamp_profiles;
    bool trace_info;
};

/* Their fields are in struct session_settings. */
extern const struct option_spec session_options[];

/* Takes the selection out of the settings, completes and checks it. */
int settings_take_selection(struct session_settings *settings, struct selection **selection,
                            struct error *error);

struct collector_options settings_for_collector(const struct session_settings *settings,
                                                const struct selection *selection);

/* Whether our data goes to standard output. */
bool settings_use_stdout(const struct session_settings *settings);

/* The folder of results, for g_free(); NULL if there is to be none. */
char *settings_folder(const struct session_settings *settings, pid_t pid);
