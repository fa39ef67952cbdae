/* Profiles from text and back, so that a test states its input and its answer as strings. */
#pragma once

#include "format/import/import.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* `query` is `name=value&…`, without escapes. */
struct selection *selection_of(const char *query);

int import_bytes(const void *bytes, size_t size, const struct import_options *options,
                 struct imported *imported, struct error *error);

/* Fails the test if the text does not import. Keeps times. */
struct profile *profile_of(const char *text);

/* Writes as the query's `format` says. */
GString *written(const struct profile *profile, const char *query);

void assert_converts(const char *input, const char *query, const char *expected);
void assert_refused(const char *input, const char *words_of_the_error);
void assert_contains(const char *text, const char *part);
