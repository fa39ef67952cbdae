/* Where a reading of `kind=inuse` comes from, and how far each source can be trusted. */
#pragma once

/* The store keeps these numbers: append, and never reorder. */
enum inuse_source {
    INUSE_UNKNOWN,
    INUSE_PAGES,
    INUSE_BLOCKS,
    INUSE_LIVE,
    INUSE_GO,
    INUSE_HISTOGRAM,
    INUSE_SOURCE_COUNT
};

struct inuse_source_info {
    const char *name;    /* in the API and in SQL */
    const char *summary; /* a few words, for a picture's subtitle */
    const char *note;    /* what it shows and what it cannot, in sentences */
};

extern const struct inuse_source_info inuse_sources[INUSE_SOURCE_COUNT];

/* Markers in the stacks of a reading. */
#define FRAME_NAME_NOT_ATTRIBUTED "[not attributed]"
#define FRAME_NAME_SMALLER_STACKS "[smaller stacks]"
#define FRAME_NAME_TOO_YOUNG "[too young to tell]"
#define FRAME_NAME_ALREADY_LIVE "[live at the first histogram]"
#define FRAME_NAME_NO_ALLOCATOR "[allocator not sampled]"

/* The summaries of a mask of 1 << source, joined. For g_free(). */
char *inuse_sources_summarize(unsigned sources);
