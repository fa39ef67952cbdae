/* The text by which a frame is shown and matched. */
#pragma once

#include "profile/frame.h"

#include <glib.h>
#include <stdbool.h>

enum frame_text_parts {
    FRAME_TEXT_SUFFIX = 1 << 0, /* _[k], _[j] or _[i] */
    FRAME_TEXT_TIER = 1 << 1,   /* ~, ^, + or * before the name */
    FRAME_TEXT_LINE = 1 << 2,   /* the line being executed */
    FRAME_TEXT_ALL = FRAME_TEXT_SUFFIX | FRAME_TEXT_TIER | FRAME_TEXT_LINE,
};

/* Appends `render /srv/app.js:12`, `Class.method (/srv/app.py)` and so on, with those of `parts`
 * that the frame has. profile_filter() clears what the user did not ask for. */
void frame_append_text(GString *text, const struct frame *frame, unsigned parts);

/* The same as a new string, for g_free(). */
char *frame_text(const struct frame *frame, unsigned parts);

/* The text without file, line or suffix, for formats that have fields for them. For g_free(). */
char *frame_function_name(const struct frame *frame);

/* `_[k]`, `_[j]`, `_[i]` or the empty string. */
const char *frame_suffix(const struct frame *frame);

/* 0x's name for the category, or `kernel`, `process`, `thread`, `type` or `marker`. */
const char *frame_category_name(const struct frame *frame);

/* `c`, `kernel`, `java`, `js`, `python`, `jit` or `none`. */
const char *frame_language_name(const struct frame *frame);

/* `interpreted`, `baseline`, `middle`, `optimized`, or NULL. */
const char *frame_tier_name(const struct frame *frame);

/* The tier that V8's mark stands for, or TIER_NONE. */
enum frame_tier tier_from_mark(char mark);

/* Whether the frame is a root that a query adds, rather than code. */
static inline bool frame_is_group(const struct frame *frame)
{
    return frame->kind == FRAME_PROCESS || frame->kind == FRAME_THREAD ||
           frame->kind == FRAME_LABEL;
}

/* The column of a JavaScript function's definition, from 1. It is 0 where the name and the line are
 * enough to tell the function from others. */
static inline uint32_t frame_column(const struct frame *frame)
{
    return frame->kind == FRAME_JAVASCRIPT ? (uint32_t)frame->offset : 0;
}
