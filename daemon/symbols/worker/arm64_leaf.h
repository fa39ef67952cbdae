/* Recognizes arm64 functions that keep no frame. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether the function returns, and leaves SP, x29 and x30 as they were at its entry throughout. */
bool arm64_is_leaf(const uint8_t *code, size_t size_bytes);
