/* Makes one finding of each cause, and puts the worst first. */
#pragma once

#include <glib.h>

/* `found` has struct finding. One that another explains becomes an effect of that one. */
void causes_join_and_rank(GArray *found);

void causes_rank(GArray *found);
