/* The two bearer tokens and their files: FILE allows everything, and FILE.read allows GET only. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum {
    TOKEN_MIN_LENGTH = 16,
    TOKEN_MAX_LENGTH = 255,
    TOKEN_SIZE = TOKEN_MAX_LENGTH + 1
};

struct tokens {
    char full[TOKEN_SIZE];
    char read[TOKEN_SIZE];
};

/* Reads both files, and first makes any that is missing: `path` with mode 0600, the other 0640. */
int tokens_load_or_create(const char *path, struct tokens *tokens, struct error *error);

/* Fills `token` with 256 random bits as text. */
int token_generate(char token[TOKEN_SIZE], struct error *error);

/* Reads one token. A byte order mark and surrounding white space are dropped. */
int token_read(const char *path, char token[TOKEN_SIZE], struct error *error);

/* Takes the same time wherever the two differ. An empty `token` matches nothing. */
bool token_matches(const char *token, const char *candidate);
