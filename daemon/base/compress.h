/* Compresses bytes that stay in this process and are seldom read, with zstd at its fastest. */
#pragma once

#include <glib.h>

GBytes *compress_bytes(const void *bytes, size_t size_bytes);

/* Only for the output of compress_bytes(). Empty if zstd failed in either direction. */
GBytes *decompress_bytes(GBytes *compressed);
