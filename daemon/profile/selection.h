/* What a user asks for: which samples, how to reshape their stacks, and how to draw them.
 *
 * One table, in parameters.h, defines every parameter, so that a query string, the flags of a
 * command and the OpenAPI file agree. Call selection_set() for each name and value, then
 * selection_finish(). */
#pragma once

#include "base/error.h"
#include "base/pattern.h"
#include "profile/frame.h"
#include "profile/kind.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Of `group=label:KEY` and `by=label:KEY`. */
#define LABEL_PREFIX "label:"

enum grouping {
    GROUP_PROCESS,
    GROUP_THREAD,
    GROUP_POOL,
    GROUP_NAME,
    GROUP_HOST,
    GROUP_SERVICE,
    GROUP_POD, /* processes outside pods merge as under GROUP_NAME */
};
enum colouring {
    COLORS_HEAT,
    COLORS_TIERS,
    COLORS_LANGS
};
enum theme {
    THEME_AUTO,
    THEME_DARK,
    THEME_LIGHT
};
enum weighting {
    WEIGHT_AMOUNT,
    WEIGHT_COUNT
};
enum type_position {
    TYPE_AT_LEAF,
    TYPE_AT_ROOT
};

enum row_order {
    ORDER_DEFAULT,
    ORDER_SELF,
    ORDER_TOTAL,
    ORDER_OWN
};

/* The bits of `exclude` and `include`: 1 << category, and these. */
enum {
    HIDE_KERNEL = 1 << CATEGORY_COUNT,
    HIDE_INLINED = 2 << CATEGORY_COUNT
};

/* An empty array or a zero mask selects everything. Arrays are never NULL. Values of one
 * parameter are alternatives, and different parameters must all hold. */
struct selection {
    /* Which samples: whoever fills the profile applies these. */
    int64_t from_ns; /* Unix time */
    int64_t to_ns;
    int64_t seconds_ns;     /* if not 0, the range starts now: wait until `to_ns` */
    unsigned kind;          /* enum sample_kind */
    unsigned weight;        /* enum weighting */
    GArray *pids;           /* uint32_t */
    GArray *tids;           /* uint32_t */
    GPtrArray *comms;       /* char * */
    GPtrArray *exes;        /* char * */
    GPtrArray *cgroups;     /* char * */
    GPtrArray *units;       /* char * */
    GPtrArray *services;    /* char * */
    GPtrArray *hosts;       /* char * */
    GPtrArray *containers;  /* char *: names, or the starts of IDs */
    GPtrArray *pods;        /* char *: POD or NAMESPACE/POD */
    GPtrArray *namespaces;  /* char * */
    GPtrArray *workloads;   /* char * */
    char *process;          /* an id that `processes` gave, or NULL */
    const char *skip_comm;  /* or NULL; no parameter, but `run`'s way to leave itself out */
    struct pattern *thread; /* or NULL */
    unsigned group;         /* enum grouping */
    char *group_label;      /* the KEY of `group=label:KEY`, with GROUP_PROCESS; or NULL */
    bool group_object;      /* `group=object`, with GROUP_PROCESS */
    GPtrArray *labels;      /* char *: KEY=VALUE, for label_set_matches() */
    unsigned states;        /* 1 << enum wait_state */
    unsigned reasons;       /* 1 << enum wait_reason */
    int64_t min_wait_ns;
    int64_t stripe_ns;      /* if not 0, only this much of each second from `from_ns` on */
    struct pattern *object; /* or NULL */
    bool hide_idle;         /* leave out waits for work, and threads that did nothing else */

    /* How stacks are reshaped: profile_filter() applies these. */
    GPtrArray *match; /* struct pattern * */
    GPtrArray *drop;  /* struct pattern * */
    unsigned exclude;
    unsigned include;
    bool lines;
    bool signatures;
    bool split_tiers;
    bool collapse;
    bool invert;
    unsigned type_at;  /* enum type_position */
    char *function;    /* or NULL */
    char *function_id; /* or NULL; it takes the place of `function` */
    unsigned scale;    /* enum diff_scale */

    /* How the result is written. */
    char *format;        /* or NULL for the view's default; each view knows its own */
    char *title;         /* or NULL */
    const char *command; /* or NULL; no parameter, but what `run` started */
    unsigned colors;     /* enum colouring */
    unsigned theme;      /* enum theme */
    bool pretty;
    uint32_t width; /* of a picture, in pixels */
    uint32_t slices;
    uint32_t limit;     /* rows of a table; 0 for the view's default */
    unsigned sort;      /* enum row_order */
    uint32_t max_nodes; /* 0 for all */
    GArray *zoom;       /* uint32_t: ids of nodes in the `flat` format */
    uint32_t points;    /* steps of a timeline; 0 for the view's default */
    char *by;           /* what a timeline is split by, or NULL */
    char *open;         /* the page that a snapshot opens on, or NULL */
    bool merge_short;

    /* NULL unless a `base_` parameter was given. It has the samples to compare with, and
     * inherits every parameter of the first group that was not given for it. */
    struct selection *base;

    int64_t now_ns;
    GPtrArray *given; /* names and values as they were set, alternating */
};

enum parameter_stage {
    STAGE_SAMPLES = 1 << 0, /* needs a store, and has a `base_` twin */
    STAGE_STACKS = 1 << 1,
    STAGE_OUTPUT = 1 << 2,
};

enum parameter_type {
    PARAMETER_TIME,
    PARAMETER_SECONDS,
    PARAMETER_DURATION,
    PARAMETER_SWITCH, /* 1 or 0; as a flag it takes no value */
    PARAMETER_NUMBER,
    PARAMETER_NUMBERS, /* repeatable, or with commas */
    PARAMETER_TEXT,
    PARAMETER_TEXTS, /* repeatable */
    PARAMETER_PATTERN,
    PARAMETER_PATTERNS, /* repeatable */
    PARAMETER_KIND,
    PARAMETER_GROUP,  /* a choice, or label:KEY */
    PARAMETER_LABELS, /* KEY=VALUE; repeatable */
    PARAMETER_CHOICE,
    PARAMETER_CHOICES, /* repeatable, or with commas */
};

struct parameter_choice {
    const char *name;
    unsigned value;
};

struct parameter {
    const char *name;
    const struct parameter_choice *choices; /* ends with a NULL name */
    size_t offset;
    uint32_t minimum; /* of a number */
    uint32_t maximum;
    enum parameter_type type;
    enum parameter_stage stage;
};

/* The names that `exclude` and `include` take. */
extern const struct parameter_choice category_choices[];

extern const struct parameter selection_parameters[];
extern const size_t selection_parameter_count;

/* `now_ns` is what `now` and `-15m` refer to. */
struct selection *selection_new(int64_t now_ns);
void selection_free(struct selection *selection);
typedef struct selection Selection;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_free)

/* Returns -ENOENT for an unknown name and -EINVAL for a bad value; the error names the
 * parameter. A NULL value turns a switch on. An empty value counts as not given. */
int selection_set(struct selection *selection, const char *name, const char *value,
                  struct error *error);

/* Fills in the default range, checks parameters against each other, and builds `base`. */
int selection_finish(struct selection *selection, struct error *error);

bool selection_has(const struct selection *selection, const char *name);

static inline bool selection_uses_labels(const struct selection *selection)
{
    return selection->labels->len > 0 || selection->group_label;
}

/* Whether `group` puts a frame for the thread under that of the process. */
static inline bool selection_groups_threads(const struct selection *selection)
{
    return selection->group == GROUP_THREAD || selection->group == GROUP_POOL;
}

/* Whether `group` gives several processes one row. */
static inline bool selection_merges_processes(const struct selection *selection)
{
    return selection->group != GROUP_PROCESS && !selection_groups_threads(selection);
}

/* Whether a value of `host` or `pod` asks for all but the name after its first character. */
static inline bool selection_is_exclusion(const char *value)
{
    return value[0] == '!';
}

/* Whether it selects or splits by a label that only buckets keep, such as `trace_id`. */
bool selection_needs_buckets(const struct selection *selection);

/* Whether it selects by a sample's thread ID or by a wait's length, which only buckets keep. */
static inline bool selection_needs_single_samples(const struct selection *selection)
{
    return selection->tids->len > 0 || selection->min_wait_ns > 0;
}

/* How much of a span within the range lies in its stripe; without one, all of it. */
int64_t selection_striped_ns(const struct selection *selection, int64_t from_ns, int64_t to_ns);

/* Returns what was set as a URL's query string, without the `?`, for g_free(). */
char *selection_to_query(const struct selection *selection);

/* The categories that are hidden: `exclude` and the defaults, less `include`. */
unsigned selection_hidden(const struct selection *selection);

/* The root frame's name for a thread under `group`: in a pool, `worker-12` gives `worker-*`.
 * For g_free(). */
char *selection_group_name(const struct selection *selection, const char *thread_name);

/* What the path of a cgroup at or below `cgroup` starts with, once it is given a final slash.
 * `cgroup` is a path in the hierarchy, or a directory as `daemon --cgroup` takes. For g_free(). */
char *selection_cgroup_prefix(const char *cgroup);
