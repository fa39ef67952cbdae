/* The role that a server gives each of its processes in its title, such as "postgres: walwriter".
 * A title also names users, databases, peers and queries. So a role is always one of our own
 * constants, and none of the title's text is kept. */
#pragma once

#include <stdbool.h>

/* Whether a process of this name belongs to a server whose titles are known. */
bool role_is_possible(const char *process_name);

/* Returns NULL if the title gives no role, as before the process has set it. */
const char *role_of_title(const char *title);
