/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Takes the URI of the request that a FastCGI worker of PHP's serves. PHP's own `request_uri` is
 * the script's name, which is the same for all of a framework's routes, so this looks the web
 * server's REQUEST_URI up in the table of main/fastcgi.c. That is emptied when a request ends. */
#pragma once

#include "bpf/walk/labels.h"

enum {
    PHP_URI_HASH = 1955,
    PHP_URI_CHAIN = 8296 + 8 * (PHP_URI_HASH % 128), /* in an fcgi_request */
    PHP_MAX_CHAIN = 4,
};

struct php_variable {
    __u32 hash;
    __u32 name_bytes;
    __u64 name;
    __u32 value_bytes;
    __u64 value;
    __u64 next;
};

/* `context` is the address of SG(server_context). */
WALK_INLINE void php_take_request(struct walk *walk, void *task, __u64 context)
{
    const __u64 name_start = 0x5f54534555514552; /* REQUEST_ */
    struct php_variable *variable = (struct php_variable *)walk->buffer;
    __u64 *word = (__u64 *)(variable + 1);

    if (!label_read(walk, task, context, word, 8) ||
        !label_read(walk, task, *word + PHP_URI_CHAIN, &variable->next, 8))
        return;
    for (int i = 0; i < PHP_MAX_CHAIN; i++) {
        if (!label_read(walk, task, variable->next, variable, sizeof(*variable)))
            return;
        if (variable->hash == PHP_URI_HASH)
            break;
    }
    if (variable->hash == PHP_URI_HASH && label_read(walk, task, variable->name, word, 8) &&
        *word == name_start)
        label_put(walk, task, variable->value, variable->value_bytes, LABEL_TEXT_URI);
}
