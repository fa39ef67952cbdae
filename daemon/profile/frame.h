/* One level of a stack, as every layer sees it: the collector makes frames, the store keeps them,
 * and formats read and write them. A frame does not own its strings, and none of them is NULL. */
#pragma once

#include <stdint.h>

/* The store keeps the numbers of these enums: append, and never reorder. */
enum frame_kind {
    FRAME_NATIVE,
    FRAME_KERNEL,
    FRAME_JAVA,
    FRAME_JAVASCRIPT,
    FRAME_PYTHON,
    FRAME_JIT,     /* from a perf map or jitdump, or anonymous code */
    FRAME_TYPE,    /* an allocated type */
    FRAME_MARKER,  /* [incomplete], [truncated] and the like */
    FRAME_PROCESS, /* the root that a query puts under a stack */
    FRAME_THREAD,
    FRAME_LABEL, /* a label's value, under `group=label:KEY` */
    FRAME_PHP,
    FRAME_RUBY,
    FRAME_PERL,
    FRAME_ERLANG,
    FRAME_DOTNET,
    FRAME_KIND_COUNT,
};

/* 0x's categories. */
enum frame_category {
    CATEGORY_NATIVE_C,
    CATEGORY_APP,
    CATEGORY_DEPS,
    CATEGORY_CORE,
    CATEGORY_V8,
    CATEGORY_REGEXP,
    CATEGORY_NATIVE_JS,
    CATEGORY_INTERPRETER, /* an interpreter's own C frames, hidden unless asked for */
    CATEGORY_COUNT,
};

enum frame_tier {
    TIER_NONE,
    TIER_INTERPRETED,
    TIER_BASELINE,  /* Sparkplug, C1 */
    TIER_MIDDLE,    /* Maglev */
    TIER_OPTIMIZED, /* TurboFan, C2 */
    TIER_COUNT,
};

enum frame_flags {
    FRAME_INLINED = 1 << 0,
    FRAME_UNNAMED = 1 << 1, /* no symbol: `build_id` and `offset` let it be named later */
};

#define FRAME_NAME_INCOMPLETE "[incomplete]"
#define FRAME_NAME_TRUNCATED "[truncated]"

struct frame {
    const char *name;      /* valid UTF-8, without file, line or a suffix such as _[k] */
    const char *signature; /* a Java method's descriptor */
    const char *file;      /* source file or script */
    const char *module;    /* path of the binary, or the kernel module */
    const char *build_id;  /* hexadecimal; unnamed frames only, so that rebuilds merge */
    uint64_t offset;       /* an unnamed function's ELF address; a JavaScript one's column */
    uint64_t identity;     /* a hash of all other fields, set by frame_finish() */
    uint32_t line;         /* being executed, from 1; 0 if unknown */
    uint32_t first_line;   /* of the function's definition, from 1; 0 if unknown */
    uint8_t kind;          /* enum frame_kind */
    uint8_t category;      /* enum frame_category */
    uint8_t tier;          /* enum frame_tier */
    uint8_t flags;         /* enum frame_flags */
};

/* Turns NULL strings into empty ones and sets `identity`. Call it once the fields are final. */
void frame_finish(struct frame *frame);

/* Returns a finished copy whose strings are valid UTF-8, in one allocation for g_free(). */
struct frame *frame_copy(const struct frame *frame);
