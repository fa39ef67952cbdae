/* A small store whose every figure is known, and short ways to ask views of it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jansson.h>

#include "base/clock.h"
#include "profile/selection.h"
#include "store/writer.h"

/* The scene's times are seconds from here, which is a whole minute. */
#define SCENE_START INT64_C(1700000040)
#define SCENE_MARKUP "<b>&\"\033[2J"

struct scene {
    char *directory;
    char *path;
    struct store_writer *writer;
    size_t memory_bytes; /* the budget of each query; 0 for none */
};

static inline int64_t scene_ns(double seconds)
{
    return SCENE_START * NS_PER_SECOND + (int64_t)(seconds * NS_PER_SECOND);
}

/* An empty store that is being written from second 0, at 100 Hz, with buckets of 10 s. */
struct scene *scene_new(void);
void scene_finish(struct scene *scene, double seconds);
void scene_free(struct scene *scene);

/* Frames separated by `;`. A final _[k] makes a kernel frame, and `?` an unnamed one. The stack
 * lives as long as the program. */
struct store_stack scene_stack(const char *folded);

/* CPU samples of 10 ms, spread evenly over the seconds given. */
void scene_burn(struct scene *scene, struct store_thread thread, const char *folded, double from,
                double to, unsigned samples);

/* A group's set-up and tear-down for the incident that scene.c describes. */
int scene_set_up(void **state);
int scene_tear_down(void **state);

/* An unfinished selection. `query` is as in a URL, without escapes; times such as from=@30 are the
 * scene's. */
struct selection *scene_selection(const char *query);

/* Both fail the test if the view does. */
char *scene_text(const struct scene *scene, const char *view, const char *query);
json_t *scene_json(const struct scene *scene, const char *view, const char *query);

/* Fails the test unless the view is refused with a message that holds `expected`. */
void scene_expect_refusal(const struct scene *scene, const char *view, const char *query,
                          const char *expected);

/* Follows a path such as "threads.0.name", and fails the test if it leads nowhere. */
json_t *at(json_t *json, const char *path);

#define assert_number(json, path, expected)                                                        \
    assert_float_equal(json_number_value(at(json, path)), (expected), 1e-4 * (double)(expected))
#define assert_text(json, path, expected)                                                          \
    assert_string_equal(json_string_value(at(json, path)), expected)
#define assert_size(json, path, expected)                                                          \
    assert_int_equal(json_array_size(at(json, path)), expected)
#define assert_second(json, path, expected)                                                        \
    assert_float_equal((json_number_value(at(json, path)) - SCENE_START), (expected), 1e-3)
#define assert_holds(text, part) assert_non_null(strstr(text, part))
