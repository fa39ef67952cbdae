/* A web server's worker runs a script only for a request. PHP's built-in functions have no file,
 * which keeps their rules from C functions of the same names. */
#include "runtime/php/waits.h"

#include <stddef.h>

static const struct wait_rule rules[] = {
    {"*sleep", WAIT_SLEEP, .file = ""},
    {"curl_exec", WAIT_STALLED, REASON_NETWORK, .file = ""},
    {"curl_multi_select", WAIT_STALLED, REASON_NETWORK, .file = ""},
    {"PDO*::*", WAIT_IN_WORK, .file = ""},
    {"mysqli*", WAIT_STALLED, REASON_NETWORK, .file = ""},
    {"pg_*", WAIT_STALLED, REASON_NETWORK, .file = ""},
    {"Redis::b*Pop*", WAIT_FOR_WORK, .file = ""},
    {"exec", WAIT_STALLED, REASON_CHILD, .file = ""},
    {"shell_exec", WAIT_STALLED, REASON_CHILD, .file = ""},
    {"pcntl_wait*", WAIT_FOR_WORK, .file = ""},
    {"stream_socket_accept", WAIT_FOR_WORK, .file = ""},
    {"php_execute_script*", WAIT_IN_WORK, .file = "*/php-fpm*"},
    {"php_execute_script*", WAIT_IN_WORK, .file = "*/php-cgi*"},
    {"php_execute_script*", WAIT_IN_WORK, .file = "*/libphp*"},
    {NULL},
};

const struct runtime_waits php_waits = {FRAME_PHP, rules};
