/* Writes a result so that a failure leaves the file as it was. */
#pragma once

#include "base/error.h"
#include "format/format.h"

typedef int output_writer(FILE *out, void *context, struct error *error);

/* A NULL path or `-` is standard output. A regular file is replaced in one step, and keeps its
 * mode. */
int output_file_write(const char *path, output_writer *writer, void *context, struct error *error);

/* The same for a profile. Refuses to send a binary format to a terminal. */
int output_file_write_profile(const char *path, const struct format *format,
                              const struct profile *profile, const struct selection *selection,
                              struct error *error);
