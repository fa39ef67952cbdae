/* The strings of a JSON file, one at a time. No tree is built, and nothing recurses. */
#pragma once

enum {
    JSON_STRINGS_MAX_BYTES = 8 << 20, /* of a file; the rest is not read */
    JSON_STRINGS_MAX_LENGTH = 1024    /* of a string or its path; longer ones are passed over */
};

/* `path` is like "/Config/Labels/tier", with "/#" for an item of an array. */
typedef void json_string_fn(const char *path, const char *value, void *data);

/* Stops at the first fault in the file. */
void json_strings_read(int fd, json_string_fn *visit, void *data);
